"""The dashboard's server, and the figures and state that its pages share. It imports no torch or Ray."""
