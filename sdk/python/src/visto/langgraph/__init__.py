"""Approvals in LangGraph without pausing the conversation: a node that proposes, and a resumer that re-enters."""

from ._locks import FileLocks, PostgresLocks, ThreadLocks
from ._node import require_approval
from ._resumer import AsyncResumer, Resumer
from ._state import ApprovalState

__all__ = ["ApprovalState", "AsyncResumer", "FileLocks", "PostgresLocks", "Resumer", "ThreadLocks", "require_approval"]
