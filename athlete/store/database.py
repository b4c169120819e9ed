"""One SQLite connection, used from the event loop.

A commit only appends to the write-ahead log, so it survives a kill at once and never waits for the disk.
`flush` then waits for the disk on another thread, wherever a promise must survive a power cut too.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import json
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter

from athlete.errors import SetupError
from athlete.store.migrations import MIGRATIONS

T = TypeVar("T")

LOCK_SECONDS = 5


class Database:
    def __init__(self, path: Path) -> None:
        self._flushing = asyncio.Lock()
        self._flushed = -1
        self._path = path
        self._was_locked = False
        try:
            if not path.exists():
                path.touch(mode=0o600)  # SQLite gives its side files the same mode
            self._connection = sqlite3.connect(path, isolation_level=None, timeout=LOCK_SECONDS)
            self._connection.row_factory = sqlite3.Row
            if self.value("PRAGMA user_version") > len(MIGRATIONS):
                raise SetupError(f"{path} was written by a newer athlete. Upgrade athlete to open it.")
            for pragma in ("journal_mode = WAL", "synchronous = NORMAL", "foreign_keys = ON"):
                self.run(f"PRAGMA {pragma}")
            self._migrate()
            self._log = os.open(f"{path}-wal", os.O_RDWR)
        except (sqlite3.Error, OSError) as error:
            raise self.explained(error) from None

    def _migrate(self) -> None:
        if self.value("PRAGMA user_version") == len(MIGRATIONS):
            return
        with self.transaction():
            version = self.value("PRAGMA user_version")
            for number, script in enumerate(MIGRATIONS[version:], version + 1):
                for statement in script.split(";\n"):  # executescript would commit halfway
                    self.run(statement)
                self.run(f"PRAGMA user_version = {number}")

    def run(self, sql: str, *parameters: object) -> sqlite3.Cursor:
        try:
            return self._connection.execute(sql, parameters)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:  # each further wait would hold up the whole loop
                self._was_locked = True
                self._connection.execute("PRAGMA busy_timeout = 20")
            raise

    def insert(self, table: str, **columns: object) -> int:
        marks = ", ".join("?" * len(columns))
        return (
            self.run(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({marks})", *columns.values()).lastrowid or 0
        )

    def rows(self, sql: str, *parameters: object) -> list[sqlite3.Row]:
        return self.run(sql, *parameters).fetchall()

    def row(self, sql: str, *parameters: object) -> sqlite3.Row | None:
        row: sqlite3.Row | None = self.run(sql, *parameters).fetchone()
        return row

    def value(self, sql: str, *parameters: object) -> Any:
        row = self.row(sql, *parameters)
        return row[0] if row else None

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. One inside another joins it. Never await inside: the connection is shared."""
        if self.in_transaction:
            yield
            return
        self.run("BEGIN IMMEDIATE")
        if self._was_locked:
            self._was_locked = False
            self.run(f"PRAGMA busy_timeout = {1000 * LOCK_SECONDS}")
        with self._connection:
            yield

    @contextlib.contextmanager
    def savepoint(self) -> Iterator[None]:
        """A failure inside undoes only what was done inside."""
        with self.transaction():
            self.run("SAVEPOINT part")
            try:
                yield
            except Exception:
                if self.in_transaction:
                    self.run("ROLLBACK TO part")
                raise
            finally:
                if self.in_transaction:
                    self.run("RELEASE part")

    @property
    def in_transaction(self) -> bool:
        """SQLite can end one by itself, as on a full disk."""
        return self._connection.in_transaction

    async def flush(self) -> None:
        """Return once everything committed so far is on the disk. Callers that wait together share one write."""
        wanted = self._connection.total_changes
        async with self._flushing:
            if self._flushed < wanted:
                covered = self._connection.total_changes
                await asyncio.to_thread(os.fsync, self._log)
                self._flushed = covered

    def check(self) -> None:
        try:
            if (problem := self.value("PRAGMA quick_check(1)")) != "ok":
                raise sqlite3.DatabaseError(problem)
        except sqlite3.Error as error:
            raise self.explained(error) from None

    def explained(self, error: Exception) -> SetupError:
        if type(error) is sqlite3.DatabaseError:
            fix = "Restore it from a backup, or move it away to start afresh."
            return SetupError(f"{self._path} is damaged: {error}. It was left as it is. {fix}")
        return SetupError(f"{self._path} cannot be used: {error}. It was left as it is.")

    def close(self) -> None:
        os.close(self._log)
        self._connection.close()


def dump(value: object) -> str:
    """A dataclass, or any JSON value that holds some, as a column's text."""
    return json.dumps(value, default=vars, ensure_ascii=False, separators=(",", ":"))


def load(kind: type[T], text: str) -> T:
    value: T = _adapter(kind).validate_json(text)  # type: ignore[arg-type]
    return value


@functools.cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    return TypeAdapter(kind)
