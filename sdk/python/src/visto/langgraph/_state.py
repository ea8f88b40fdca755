"""The keys that a graph's state needs in order to be resumed."""

from typing import Annotated, Any

from langgraph.channels import UntrackedValue
from typing_extensions import TypedDict  # The one that MessagesState uses, so that a state can extend both.

from .._types import Request


def keep(records: list[dict[str, Any]], _: object) -> list[dict[str, Any]]:
    """Only the resumer changes these, in the checkpoint itself. A paused subgraph would write back an old copy."""
    return records


class ApprovalState(TypedDict, total=False):
    """Add this to the bases of your state.

    `entry`, `enter_at` and `approval` are never saved, so they exist in a run that the resumer started and in no
    other. `visto_resumed` is the resumer's record of the branches that it has run lately.
    """

    entry: Annotated[str, UntrackedValue(str, guard=False)]
    enter_at: Annotated[str, UntrackedValue(str, guard=False)]
    approval: Annotated[Request, UntrackedValue(Request, guard=False)]
    visto_resumed: Annotated[list[dict[str, Any]], keep]


RECORDS = "visto_resumed"
# The middleware's name, and the node that `create_agent` makes of its first hook.
MIDDLEWARE = "visto"
MIDDLEWARE_NODE = f"{MIDDLEWARE}.before_agent"
# The node that `resumable` adds, and the key in a run's metadata that tells it the outcome.
RESUME = "visto_resume"
