"""Approvals in LangGraph without pausing the conversation: a node that proposes, and a resumer that re-enters."""

from ..locks import FileLocks, PostgresLocks, ThreadLocks
from ._node import require_approval
from ._resumable import resumable
from ._resumer import AsyncResumer, Resumer
from ._server import ServerResumer
from ._state import ApprovalState

__all__ = [
    "ApprovalState",
    "AsyncResumer",
    "FileLocks",
    "PostgresLocks",
    "Resumer",
    "ServerResumer",
    "ThreadLocks",
    "require_approval",
    "resumable",
]
