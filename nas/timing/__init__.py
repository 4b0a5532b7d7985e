"""Latency: where it is measured, how, and how it is predicted."""
