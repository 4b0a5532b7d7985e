"""Entries as rows of a table."""

from pathlib import Path
from typing import Any

from nas.entries.folder import Entry, list_entries
from nas.errors import Failure, InputError

COLUMNS = (
    "name",
    "id",
    "weights",
    "accuracy",
    "metric",
    "input_size",
    "latency_ms",
    "params",
    "flops",
    "depth",
    "budget",
    "budget_met",
    "data",
    "target",
    "path",
    "problem",
)


def as_row(entry: Entry) -> dict[str, Any]:
    manifest, training = entry.manifest, entry.manifest.training
    values = (
        entry.name,
        manifest.id,
        training.kind,
        training.score,
        training.score_name,
        training.size,
        manifest.timing.latency.median_ms,
        manifest.params,
        manifest.flops,
        manifest.depth,
        ", ".join(manifest.budget),
        not manifest.budget_breach,
        training.data,
        str(manifest.timing.target),
        str(entry.folder),
        None,
    )
    return dict(zip(COLUMNS, values, strict=True))


def zoo_rows(zoo: Path) -> list[dict[str, Any]]:
    """An entry that cannot be read gets a row with its problem."""
    rows = []
    for folder in list_entries(zoo):
        try:
            rows.append(as_row(Entry.read(folder)))
        except (Failure, InputError) as error:
            rows.append(dict.fromkeys(COLUMNS) | {"name": folder.name, "path": str(folder), "problem": str(error)})
    return rows
