"""Approvals in Pydantic AI without pausing the conversation: a capability that proposes, and a resumer."""

from ..locks import FileLocks, PostgresLocks, ThreadLocks
from ._approvals import Approvals
from ._resumer import Resumer

__all__ = ["Approvals", "FileLocks", "PostgresLocks", "Resumer", "ThreadLocks"]
