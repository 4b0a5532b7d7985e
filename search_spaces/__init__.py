"""Architectures as frozen data, the spaces they are drawn from, and their torch networks.

Only `search_spaces.networks` imports torch at import time.
"""

from search_spaces.architecture import Architecture, Counts, Layer, Shape
from search_spaces.documents import InputError
from search_spaces.registry import load_architecture, parse_architecture, presets
from search_spaces.space import Point, Space, load_space

__all__ = [
    "Architecture",
    "Counts",
    "InputError",
    "Layer",
    "Point",
    "Shape",
    "Space",
    "load_architecture",
    "load_space",
    "parse_architecture",
    "presets",
]
