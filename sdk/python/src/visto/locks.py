"""Locks that keep an ordinary turn and a resumed branch of one thread apart. They end with their holder's process."""

import asyncio
import hashlib
import math
import os
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, asynccontextmanager, contextmanager
from pathlib import Path
from typing import Protocol

import filelock

__all__ = ["FileLocks", "PostgresLocks", "ThreadLocks"]


class ThreadLocks(Protocol):
    """One lock for each thread, not re-entrant. Both methods raise `TimeoutError` after `timeout` seconds."""

    def hold(self, thread: str, timeout: float | None = None) -> AbstractContextManager[None]: ...

    def ahold(self, thread: str, timeout: float | None = None) -> AbstractAsyncContextManager[None]: ...


class FileLocks:
    """For any number of processes on one host. `directory` must be on a local disk."""

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self._directory = Path(directory).absolute()
        self._directory.mkdir(parents=True, exist_ok=True)

    @contextmanager
    def hold(self, thread: str, timeout: float | None = None) -> Iterator[None]:
        with self._lock(thread).acquire(timeout=-1 if timeout is None else timeout):
            yield

    @asynccontextmanager
    async def ahold(self, thread: str, timeout: float | None = None) -> AsyncIterator[None]:
        lock, end = self._lock(thread), math.inf if timeout is None else time.monotonic() + timeout
        while True:
            try:
                held = lock.acquire(blocking=False)
                break
            except filelock.Timeout:
                if time.monotonic() >= end:
                    raise
                await asyncio.sleep(0.05)
        with held:
            yield

    def _lock(self, thread: str) -> filelock.BaseFileLock:
        return filelock.FileLock(self._directory / _hash(thread).hex(), thread_local=False)


class PostgresLocks:
    """For several hosts: an advisory lock, on a connection of its own. Needs the `postgres` extra.

    Connect directly or through a pooler in session mode. A lock ends if its connection does.
    """

    def __init__(self, url: str) -> None:
        self._url = url

    @contextmanager
    def hold(self, thread: str, timeout: float | None = None) -> Iterator[None]:
        import psycopg

        with psycopg.connect(self._url, autocommit=True) as connection:
            connection.execute(_SET_TIMEOUT, [_milliseconds(timeout)])
            try:
                connection.execute(_LOCK, [_number(thread)])
            except psycopg.errors.LockNotAvailable as error:
                raise TimeoutError(f"The thread {thread!r} is still busy.") from error
            yield

    @asynccontextmanager
    async def ahold(self, thread: str, timeout: float | None = None) -> AsyncIterator[None]:
        import psycopg

        async with await psycopg.AsyncConnection.connect(self._url, autocommit=True) as connection:
            await connection.execute(_SET_TIMEOUT, [_milliseconds(timeout)])
            try:
                await connection.execute(_LOCK, [_number(thread)])
            except psycopg.errors.LockNotAvailable as error:
                raise TimeoutError(f"The thread {thread!r} is still busy.") from error
            yield


_SET_TIMEOUT = "select set_config('lock_timeout', %s, false), set_config('statement_timeout', '0', false)"
_LOCK = "select pg_advisory_lock(%s::bigint)"


def _hash(thread: str) -> bytes:
    return hashlib.sha256(f"visto/{thread}".encode()).digest()


def _number(thread: str) -> int:
    return int.from_bytes(_hash(thread)[:8], signed=True)


def _milliseconds(timeout: float | None) -> str:
    return "0" if timeout is None else str(max(1, round(timeout * 1000)))
