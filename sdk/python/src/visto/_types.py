"""What the gate answers. Fields that a newer gate adds are ignored."""

from collections.abc import Mapping
from dataclasses import dataclass, field, is_dataclass
from datetime import datetime
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, TypedDict, TypeVar, get_args, get_origin, get_type_hints

State = Literal[
    "draft", "pending", "changes_requested", "approved", "sending",
    "sent", "failed", "unknown", "rejected", "expired", "withdrawn",
]  # fmt: skip
Outcome = Literal["approved", "rejected", "changes_requested", "expired", "withdrawn", "failed", "unknown"]
Verdict = Literal["approve", "reject", "request_changes"]
Content = Mapping[str, Any]

T = TypeVar("T")


class Route(TypedDict, total=False):
    """Where a request's outcomes re-enter your flow: the `continuation` of a proposal."""

    thread: str
    branches: Mapping[Outcome, str]
    data: Any
    url: str


class Join(TypedDict, total=False):
    """For a caller that cannot keep a request's id, and makes the same proposal again: the `join` of a proposal."""

    conversation: str
    """Only proposals of the same conversation are equal."""
    wait: int
    """Seconds to hold the answer until there is an outcome, up to 60."""


@dataclass(frozen=True)
class FieldError:
    field: str
    problem: str


@dataclass(frozen=True)
class Approvals:
    needed: int
    given: int


@dataclass(frozen=True)
class Step:
    """The approvals that are asked for together."""

    step: int
    permissions: list[str]
    needed: int
    given: int


@dataclass(frozen=True)
class StandingTerms:
    """The most that a standing approval may cover. `max_for` is in seconds."""

    max_for: int
    same: list[str]
    max: int


@dataclass(frozen=True)
class StandingApproval:
    """An approval that covers later requests. `requests` has the ids of those that it has let through."""

    id: str
    request: str
    person: str
    action: str
    agent: str
    scope: str | None
    same: dict[str, Any] | None
    given_at: datetime
    until: datetime
    max: int
    requests: list[str]
    in_force: bool


@dataclass(frozen=True)
class Delegation:
    """One person's word that another may decide in their place."""

    id: str
    giver: str
    stand_in: str
    starts_at: datetime
    ends_at: datetime
    coverage: Literal["full", "partial", "unknown"]


@dataclass(frozen=True)
class Decision:
    """A verdict by a `person`, or by a `rule`."""

    verdict: Verdict
    revision: int
    person: str | None
    rule: str | None
    comment: str | None
    via: str
    at: datetime
    on_behalf_of: str | None = None
    """The person for whom `person` stood in."""
    standing: str | None = None
    """The id of the standing approval that this decision gave, or that made it."""
    passkey: str | None = None
    """The id of the passkey that signed it."""


@dataclass(frozen=True)
class Confirmation:
    """What the receiver last said when the gate asked it, by the action's `confirm`, whether the message arrived."""

    finding: Literal["arrived", "absent", "unanswered"]
    checks: int
    status: int | None
    response: str | None
    error: str | None


@dataclass(frozen=True)
class Delivery:
    attempts: int
    idempotency_key: str
    in_doubt: bool
    status: int | None
    response: str | None
    error: str | None
    retry: Approvals | None = None
    """How many people must ask for a retry, and how many have. None unless one can be asked for."""
    confirmation: Confirmation | None = None
    rechecked_at: datetime | None = None
    """When the facts were read again and found to hold."""


@dataclass(frozen=True)
class ContinuationStatus:
    thread: str | None
    status: Literal["waiting", "queued", "continued", "no_branch", "abandoned"]
    continued_at: datetime | None
    error: str | None


@dataclass(frozen=True)
class File:
    """An upload. Its `id` is the value of a `file` field."""

    id: str
    name: str
    media_type: str
    size: int
    sha256: str


@dataclass(frozen=True)
class FactSource:
    """Where and when one of the `facts` was read. `changed` names the fields that differ from the revision before."""

    name: str
    destination: str
    origin: str
    read_at: datetime
    changed: list[str]


@dataclass(frozen=True)
class Pause:
    """It covers whatever fits each of `agent`, `action`, `destination` and `scope` that is set."""

    id: str
    agent: str | None
    action: str | None
    destination: str | None
    scope: str | None
    all: bool
    reason: str | None
    by: str
    at: datetime
    under_way: int | None
    """From the call that pauses: how many attempts and claims had begun before, and have not ended."""


@dataclass(frozen=True)
class HeldRequest:
    """`title` and `scope` are None for an administrator who may not read the request."""

    id: str
    agent: str
    action: str
    destination: str | None
    title: str | None
    scope: str | None
    approved_by: list[str]
    in_doubt: bool
    expires_at: datetime


@dataclass(frozen=True)
class PausePreview:
    """What ending a pause would let out: `count` requests, of which `requests` has the oldest 200."""

    pause: Pause
    count: int
    requests: list[HeldRequest]
    still_held: int
    seen: str


@dataclass(frozen=True)
class Resumed:
    pause: Pause
    released: int
    rejected: int
    still_held: int


@dataclass(frozen=True)
class Request:
    """A proposal as it stood when the gate answered. `message` is None where your own code acts.

    Once `erased_at` is set, `content` is empty, and comments and answers are None.
    """

    id: str
    action: str
    agent: str
    state: State
    outcome: Outcome | None
    can: list[str]
    revision: int
    digest: str
    title: str
    content: dict[str, Any]
    facts: dict[str, dict[str, Any]]
    """What the gate read for itself, as in `facts["order"]["price"]`."""
    fact_sources: list[FactSource]
    missing: list[str]
    files: list[File]
    summary: str | None
    key: str | None
    scope: str | None
    permission: str | None
    reference: str | None
    link: str | None
    requested_by: str | None
    edited_by: str | None
    message: dict[str, Any] | None
    rules: list[dict[str, Any]]
    approvals: Approvals
    decisions: list[Decision]
    delivery: Delivery
    continuation: ContinuationStatus | None
    url: str
    created_at: datetime
    expires_at: datetime
    undo_until: datetime | None
    erased_at: datetime | None
    warning: str | None
    step: int | None = None
    """The step whose approvals it waits for. None unless it is pending and has `steps`."""
    steps: list[Step] = field(default_factory=list)
    standing: StandingTerms | None = None
    """Set if its approval can be a standing one."""
    held: Pause | None = None
    """The pause that keeps it from going out, or will once it is approved."""
    title_by_agent: bool = False
    """The title is the agent's own words, so show it as such."""
    passkey: bool = False
    """Each approval must be signed with a passkey, in the inbox at `url`."""

    @property
    def comment(self) -> str | None:
        """The latest comment on this revision: why it was rejected, or what to change."""
        comments = (one.comment for one in reversed(self.decisions) if one.revision == self.revision)
        return next(filter(None, comments), None)


@dataclass(frozen=True)
class Revision:
    """One revision, current or earlier. `digest` is `sha256:` and the hash of `sealed` in UTF-8."""

    revision: int
    digest: str
    title: str
    content: dict[str, Any]
    facts: dict[str, dict[str, Any]]
    fact_sources: list[FactSource]
    files: list[File]
    summary: str | None
    edited_by: str | None
    message: dict[str, Any] | None
    expires_at: datetime
    sealed: str
    title_by_agent: bool = False


@dataclass(frozen=True)
class Page:
    items: list[Request]
    next_cursor: str | None


@dataclass(frozen=True)
class Action:
    name: str
    description: str
    schema: dict[str, Any]


@dataclass(frozen=True)
class Continuation:
    """An outcome on its way back to the flow. It comes at least once, always under the same `id`."""

    id: str
    entry: str
    outcome: Outcome
    enter_at: str | None
    thread: str | None
    data: Any
    attempt: int
    request: Request
    lease_token: str | None


@dataclass(frozen=True)
class Hint:
    """A request `changed`, or the stream has just `connected` and earlier changes may have been missed."""

    type: Literal["connected", "changed"]
    id: str | None = None
    state: State | None = None


@dataclass(frozen=True)
class Token:
    """One of a person's API tokens. `last_used_at` is right to within a minute."""

    id: str
    label: str | None
    created_at: datetime
    expires_at: datetime | None
    last_used_at: datetime | None


@dataclass(frozen=True)
class NewToken:
    """The secret is given this once."""

    id: str
    token: str
    expires_at: datetime | None


_hints = cache(get_type_hints)


def load(kind: type[T], value: Any) -> T:
    """Build one of the classes above from parsed JSON."""
    loaded: T = _load(kind, value)
    return loaded


def _load(kind: Any, value: Any) -> Any:
    if get_origin(kind) is list:
        return [_load(get_args(kind)[0], item) for item in value or ()]
    if kind is bool:
        return bool(value)
    if value is None:
        return None
    if isinstance(kind, UnionType):
        return _load(next(one for one in get_args(kind) if one is not NoneType), value)
    if kind is datetime:
        return datetime.fromisoformat(value)
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**{name: _load(hint, value.get(name)) for name, hint in _hints(kind).items()})
    return value
