"""What the benchmarks share."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path


def use_test_helpers() -> None:
    sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))


def print_markdown(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (headers, ["---"] * len(headers), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
