"""Any of timm's own networks, whole or cut short, so that it can be timed, trained and exported like a searched one."""

import hashlib
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import Field, model_validator

from search_spaces.architecture import Architecture, Shape
from search_spaces.documents import InputError
from search_spaces.layers import Layer

if TYPE_CHECKING:
    from torch import nn

WEIGHTS, CONFIG = "model.safetensors", "config.json"
_TAGGED = re.compile(r"(?:timm/)?([a-z0-9_]+\.[a-z0-9_]+[a-z0-9_.-]*)")
_PATCH = re.compile(r"_patch(\d+)")
_DEPTHS: dict[tuple[str, int], int] = {}


class Stock(Architecture):
    """Unlike the other families, this one has to build the network to count it."""

    name_of_family: ClassVar[str] = "timm"

    # It follows from `weights`, if there are any.
    name: str = Field("", pattern=r"^[a-z0-9_]+$")
    # For networks that are built for one resolution, such as vision transformers.
    img_size: int | None = Field(None, ge=1, le=4096)
    # What its training starts from: a name with its tag, such as resnet18.a1_in1k, or the absolute path of a folder.
    weights: str | None = Field(None, max_length=4096)
    # Of a folder's weights. It is filled in, so that other weights in the same place get another id.
    checksum: str | None = Field(None, pattern=r"^[0-9a-f]{12}$")
    # So many parts are left off its end: the layers after the last stage, if it has any, and then whole stages.
    cut: int = Field(0, ge=0, le=64)

    @model_validator(mode="before")
    @classmethod
    def _follow_weights(cls, given: Any) -> Any:
        """A document that was stored is complete, so reading one touches no file."""
        if not isinstance(given, dict):
            return given
        if not isinstance(weights := given.get("weights"), str):
            if not given.get("name"):
                raise ValueError("the key 'name' or 'weights' is required")
            return given
        if weights.startswith("/") and given.get("name") and given.get("checksum"):
            return given
        found = _describe_weights(weights)
        if given.get("name", found["name"]) != found["name"]:
            raise ValueError(f"the weights {weights} are those of {found['name']}; leave out 'name'")
        return given | found

    @property
    def is_pretrained(self) -> bool:
        return self.weights is not None

    @property
    def patch(self) -> int | None:
        """The side of a vision transformer's patches, which timm puts in its name."""
        found = _PATCH.search(self.name)
        return int(found[1]) if found else None

    @property
    def folder(self) -> Path | None:
        """Of weights that are on this machine."""
        return Path(self.weights) if self.weights and self.checksum else None

    @property
    def weights_name(self) -> str:
        """Without the path that leads to a folder."""
        return self.folder.name if self.folder else self.weights or ""

    def changed(self, **settings: Any) -> Self:
        return self.parse(self.model_dump() | settings, self.summary())

    def without_weights(self) -> Self:
        return self.changed(weights=None, checksum=None)

    def layers(self, shape: Shape) -> Iterator[Layer]:
        yield _as_one_layer(self._structure(), shape)

    def depth(self) -> int:
        any_size = self.name, self.cut
        if any_size not in _DEPTHS:
            _DEPTHS[any_size] = _traced_depth(self._structure())
        return _DEPTHS[any_size]

    def _structure(self) -> "Stock":
        return Stock(name=self.name, img_size=self.img_size, cut=self.cut)

    def summary(self) -> str:
        return (self.weights_name or self.name) + (f" cut={self.cut}" if self.cut else "")

    def options(self) -> dict[str, Any]:
        """Arguments for `timm.create_model`."""
        return {"img_size": self.img_size} if self.img_size else {}

    def build(self, num_classes: int = 1000, in_chans: int = 3, **options: Any) -> "nn.Module":
        """Its weights are random, whichever it names."""
        import timm

        from search_spaces.networks.cutting import cut_short

        if not timm.is_model(self.name):
            raise InputError(f"timm has no model named '{self.name}'")
        network = timm.create_model(self.name, num_classes=num_classes, in_chans=in_chans, **self.options(), **options)
        if self.cut:
            cut_short(network, self.cut)
        return network


@lru_cache(maxsize=1)
def _built(arch: Stock, classes: int, channels: int) -> Any:
    from search_spaces.networks.tracing import Unfilled

    with Unfilled():
        return arch.build(classes, channels)


@cache
def _as_one_layer(arch: Stock, shape: Shape) -> Layer:
    from search_spaces.networks.tracing import counted_flops

    network = _built(arch, shape.classes, shape.channels)
    params = sum(parameter.numel() for parameter in network.parameters())
    return Layer("dense", "network", params, counted_flops(network, shape.channels, shape.size), 0)


def _traced_depth(arch: Stock) -> int:
    from search_spaces.networks.tracing import traced_depth

    network: Any = arch.build()
    return traced_depth(network, arch.img_size or network.pretrained_cfg["input_size"][-1])


def _describe_weights(weights: str) -> dict[str, str | None]:
    if weights.startswith("/"):
        name = read_config(Path(weights))["architecture"].split(".")[0]
        return {"name": name, "checksum": weights_checksum(Path(weights))}
    if not (tagged := _TAGGED.fullmatch(weights.lower())):
        raise ValueError(
            f"the weights '{weights[:80]}' are neither a folder nor a timm name with its tag, such as resnet18.a1_in1k"
        )
    return {"name": tagged[1].split(".")[0], "weights": tagged[1], "checksum": None}


def read_config(folder: Path) -> dict[str, Any]:
    """That of a timm folder."""
    if not (folder / WEIGHTS).is_file():
        raise InputError(f"{folder} has no {WEIGHTS}. Pickled weights are never opened, as they can run code")
    with suppress(OSError, ValueError, KeyError, TypeError, RecursionError):
        config = json.loads((folder / CONFIG).read_bytes())
        if isinstance(config["architecture"], str) and isinstance(config.get("pretrained_cfg", config), dict):
            return config
    raise InputError(f"{folder / CONFIG} is not a timm configuration")


def weights_checksum(folder: Path) -> str:
    try:
        facts = (folder / WEIGHTS).stat()
        return _checksum(folder / WEIGHTS, facts.st_size, facts.st_ctime_ns)
    except OSError as error:
        raise InputError(f"{folder / WEIGHTS}: {error.strerror}") from None


@cache
def _checksum(path: Path, *_stamp: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]
