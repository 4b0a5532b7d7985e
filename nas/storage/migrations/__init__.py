"""Alembic migrations. `nas.storage.database` applies them when it opens a database."""
