"""What a pretrained space holds. Counting builds each network, so a search's driver leaves it to another process."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from nas.cost.target import too_large
from nas.study.architectures import sized
from nas.support.errors import InputError, first_line
from search_spaces import Counts, Shape, Space
from search_spaces.families.stock import Stock


class Survey(NamedTuple):
    """`problems` says by name why a network, or one cut of it, cannot be used at any size."""

    counts: dict[Stock, Counts]
    problems: dict[str, str]


def members(spaces: Sequence[Space], size: int) -> list[Stock]:
    """Those of a space without sizes get that one. A transformer stays uncut, and takes whole patches if it may."""
    found = []
    for space in spaces:
        names = [dimension.name for dimension in space.free]
        for places in itertools.product(*(range(len(dimension.values)) for dimension in space.free)):
            arch = space.architecture(dict(zip(names, places, strict=True)))
            assert isinstance(arch, Stock)
            arch = arch.with_size(arch.input_size or size)
            if arch.patch:
                arch = arch.changed(cut=0)
            found.append(in_whole_patches(arch, most=size) if space.input_sizes[1:] else arch)
    return list(dict.fromkeys(found))


def in_whole_patches(arch: Stock, most: int) -> Stock:
    """At the nearest size up to `most` at which a transformer sees the whole image."""
    if not (arch.patch and arch.input_size):
        return arch
    patches = min(round(arch.input_size / arch.patch), most // arch.patch)
    return arch.with_size(max(1, patches) * arch.patch)


def survey(archs: Sequence[Stock], shape: Shape) -> Survey:
    from nas.pretrained.weights import check_listed

    counts, problems = {}, {}
    for given in sorted(archs, key=lambda arch: (arch.name, arch.cut)):  # The sizes of one share a built network.
        try:
            if given.weights and not given.folder:
                check_listed(given.weights)
            arch = sized(given, given.shape_in(shape).size)
            assert isinstance(arch, Stock)
            if reason := too_large(counted := arch.counts(shape)):
                raise InputError(reason)
            counts[arch] = counted
        except Exception as error:  # timm's networks refuse a size or a cut in many ways.
            problems[given] = first_line(error)
    networks, cuts = {arch.weights for arch in counts}, {arch.summary() for arch in counts}
    named: dict[str, str] = {}
    for arch, problem in problems.items():
        if arch.summary() not in cuts:
            named.setdefault(arch.summary() if arch.weights in networks else arch.weights_name, problem)
    return Survey(counts, named)
