"""The spaces of a search, and the input sizes that they get."""

from collections.abc import Sequence
from typing import NamedTuple

from nas.data import SAMPLE, Dataset
from nas.data.dataset import PAPER_SIZE
from nas.engine.options import Document, listed
from nas.study import Settings
from nas.study.sizes import pretrained_sizes_for, sizes_for
from nas.support.errors import InputError
from search_spaces import Space, load_space
from search_spaces.documents import as_document, digest
from search_spaces.space import parse_space

MOST_SPACES = 16
LAST_STAGE = "last_stage"


class Spaces(NamedTuple):
    """`size` is the largest input size, and that of every network with none of its own."""

    scratch: list[Space]
    pretrained: list[Space]
    size: int

    @property
    def varies_size(self) -> bool:
        """Whether the networks that train from scratch have sizes of their own."""
        return any(space.input_sizes for space in self.scratch)

    @property
    def largest_from_scratch(self) -> int:
        return max((size for space in self.scratch for size in space.input_sizes), default=self.size)


def load_spaces(given: Document | Sequence[Document]) -> list[Space]:
    """Without repeats, and in an order that does not depend on how they were named."""
    if not 1 <= len(named := listed(given)) <= MOST_SPACES:
        raise InputError(f"a search takes 1 to {MOST_SPACES} spaces")
    spaces = [parse_space(as_document(one, "space")) if isinstance(one, dict) else load_space(one) for one in named]
    by_content = {(space.family.name_of_family, digest(space.document())): space for space in spaces}
    return [by_content[key] for key in sorted(by_content)]


def with_sizes(spaces: list[Space], data: Dataset, asked: int | str | None, named: Settings | None) -> Spaces:
    """`named` holds the settings of the study that is to be continued, if it was given by name."""
    scratch, pretrained = ([space for space in spaces if space.is_pretrained == kind] for kind in (False, True))
    if size := _fixed_size(spaces, data, asked, named):
        unsized = [space.with_input_sizes(()) for space in scratch]
        return Spaces(unsized, [space.with_input_sizes([size]) for space in pretrained], size)
    scratch = [_with_fewer_stages(space) if space == load_space("comnet") else space for space in scratch]
    scratch = [space.with_input_sizes(space.input_sizes or sizes_for(data.size)) for space in scratch]
    pretrained = [space.with_input_sizes(space.input_sizes or pretrained_sizes_for(data.size)) for space in pretrained]
    return Spaces(scratch, pretrained, max(max(space.input_sizes) for space in (*scratch, *pretrained)))


def _with_fewer_stages(space: Space) -> Space:
    """Small inputs leave the last stage a pixel or two."""
    return parse_space(space.document() | {LAST_STAGE: [3, 4]})


def _fixed_size(spaces: list[Space], data: Dataset, asked: int | str | None, named: Settings | None) -> int | None:
    if asked is not None:
        return asked if isinstance(asked, int) else None
    if any(space.input_sizes or space.is_pretrained for space in spaces):
        return None
    if data.source == SAMPLE:  # It only stands in for the user's data, so it is searched at the papers' size.
        return PAPER_SIZE
    return data.size if named and not named.varies_size else None
