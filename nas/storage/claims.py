"""One driver writes a study. Its claim is a lock that the kernel or the server frees when the driver dies."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa

from nas.storage.database import LOCK_SPACE, Database

# A reader's look at the lock takes it for an instant, and a server needs one to notice a dead client.
_TRIES, _PAUSE_SECONDS = 10, 0.1


@contextmanager
def claim(database: Database, study: int) -> Iterator[bool]:
    """Yields whether the study is now ours."""
    for _ in range(_TRIES):
        with _file_claim(database, study) if database.file else _server_claim(database, study) as claimed:
            if claimed:
                yield True
                return
        time.sleep(_PAUSE_SECONDS)
    yield False


def is_claimed(database: Database, study: int) -> bool:
    if not database.file:
        with database.transaction() as connection:
            return not connection.scalar(sa.select(sa.func.pg_try_advisory_xact_lock_shared(LOCK_SPACE, study)))
    try:
        with _lock_path(database, study).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def _lock_path(database: Database, study: int) -> Path:
    return Path(f"{database.file}-study{study}.lock")


@contextmanager
def _file_claim(database: Database, study: int) -> Iterator[bool]:
    path = _lock_path(database, study)
    with path.open("ab") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The last holder may have removed the file between our opening and our locking it.
            claimed = os.path.samestat(os.fstat(file.fileno()), path.stat())
        except (BlockingIOError, FileNotFoundError):
            claimed = False
        try:
            yield claimed
        finally:
            if claimed:
                path.unlink(missing_ok=True)


@contextmanager
def _server_claim(database: Database, study: int) -> Iterator[bool]:
    with database.explaining_errors():
        connection = database.engine.connect().execution_options(isolation_level="AUTOCOMMIT")
    try:
        with database.explaining_errors():
            # If the driver's whole machine dies, the server notices within a minute.
            connection.exec_driver_sql("SET tcp_keepalives_idle = 20; SET tcp_keepalives_interval = 4")
            claimed = connection.scalar(sa.select(sa.func.pg_try_advisory_lock(LOCK_SPACE, study)))
        database.claim_connection = connection if claimed else None
        yield bool(claimed)
    finally:
        database.claim_connection = None
        with suppress(sa.exc.SQLAlchemyError):
            connection.invalidate()
            connection.close()
