"""What the benchmarks share."""

from collections.abc import Iterable, Sequence


def print_markdown(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (headers, ["---"] * len(headers), *rows):
        print(f"| {' | '.join(map(str, row))} |", flush=True)
