"""Streamlit page scripts. They only present; the logic is in `nas.web` and `nas.analysis`."""
