"""Proxy and full training. Nothing here needs Ray, Optuna or SQL."""
