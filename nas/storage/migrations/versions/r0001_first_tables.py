"""The first tables."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(**kinds: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name, kind in kinds.items()]


def _optional(**kinds: Any) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name, kind in kinds.items()]


def _link(name: str, table: str, nullable: bool = False) -> sa.Column[Any]:
    kind = sa.Text() if table in ("architectures", "targets") else sa.Integer()
    return sa.Column(name, kind, sa.ForeignKey(f"nas_{table}.id"), nullable=nullable)


def _create_numbered(name: str, *columns: Any) -> None:
    created = sa.Column("created", sa.DateTime(timezone=True), nullable=False, server_default=sa.func.now())
    op.create_table(name, sa.Column("id", sa.Integer, primary_key=True), created, *columns)


def upgrade() -> None:
    for name in ("nas_architectures", "nas_targets"):
        op.create_table(name, sa.Column("id", sa.Text, primary_key=True), *_required(document=sa.JSON))
    _create_numbered("nas_studies", *_required(name=sa.Text, settings=sa.JSON), sa.UniqueConstraint("name"))
    _create_numbered("nas_runs", _link("study", "studies"), *_required(options=sa.JSON))
    _create_numbered(
        "nas_measurements",
        _link("architecture", "architectures"),
        _link("target", "targets"),
        *_required(runtime_version=sa.Text, median_ms=sa.Double, spread_ms=sa.Double),
        *_required(high_ms=sa.Double, raw_ms=sa.Double, passes=sa.Integer, runs=sa.Integer),
        *_optional(yardstick_ms=sa.Double, usual_ms=sa.Double),
        *_optional(p99_ms=sa.Double, p99_low_ms=sa.Double, p99_high_ms=sa.Double),
    )
    _create_numbered(
        "nas_trainings",
        _link("architecture", "architectures"),
        _link("study", "studies"),
        *_required(purpose=sa.Text, key=sa.Text, data=sa.Text, recipe=sa.JSON, metric=sa.Text, seed=sa.BigInteger),
        *_required(status=sa.Text, seconds=sa.Double, curve=sa.JSON, details=sa.JSON),
        *_optional(reason=sa.Text, accuracy=sa.Double),
    )
    op.create_table(
        "nas_weights",
        sa.Column("training", sa.Integer, sa.ForeignKey("nas_trainings.id"), primary_key=True),
        *_required(safetensors=sa.LargeBinary),
    )
    _create_numbered(
        "nas_candidates",
        _link("study", "studies"),
        _link("architecture", "architectures"),
        _link("measurement", "measurements", nullable=True),
        _link("training", "trainings", nullable=True),
        *_required(origin=sa.Text, status=sa.Text, params=sa.BigInteger, flops=sa.BigInteger, depth=sa.Integer),
        *_optional(reason=sa.Text, point=sa.JSON, elapsed=sa.Double),
    )
    op.create_index("nas_trainings_by_key", "nas_trainings", ["key", "architecture"])
    op.create_index("nas_candidates_by_study", "nas_candidates", ["study"])
    op.create_index("nas_candidates_by_training", "nas_candidates", ["training"])
