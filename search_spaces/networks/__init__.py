"""The torch side of the families."""
