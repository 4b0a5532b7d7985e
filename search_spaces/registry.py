"""Finds the families in `search_spaces/families`, and reads architecture files."""

import importlib
import pkgutil
from functools import cache
from pathlib import Path
from typing import Any

from search_spaces import families as families_package
from search_spaces.architecture import Architecture
from search_spaces.documents import InputError, read_document, unknown


@cache
def families() -> dict[str, type[Architecture]]:
    for module in pkgutil.iter_modules(families_package.__path__):
        importlib.import_module(f"{families_package.__name__}.{module.name}")
    return {family.name_of_family: family for family in Architecture.__subclasses__()}


@cache
def presets() -> dict[str, Architecture]:
    return {name: arch for family in families().values() for name, arch in family.presets().items()}


def split_family(document: dict[str, Any], source: object) -> tuple[type[Architecture], dict[str, Any]]:
    """The family that a document names, and the rest of the document."""
    settings = dict(document)
    name = settings.pop("family", None)
    if name is None:
        raise InputError(f"{source}: the key 'family' is required; allowed values: {', '.join(families())}")
    if str(name) not in families():
        raise InputError(f"{source}: {unknown('family', name, families())}")
    return families()[name], settings


def parse_architecture(document: dict[str, Any], source: object = "architecture") -> Architecture:
    family, settings = split_family(document, source)
    return family.parse(settings, source)


def load_architecture(path: str | Path) -> Architecture:
    return parse_architecture(read_document(Path(path)), path)
