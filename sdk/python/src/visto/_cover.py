"""The routes for stand-ins and standing approvals. Each function here is a method of both clients."""

from datetime import date, datetime

from ._transport import Transport, segment
from ._types import Delegation, StandingApproval, load


def _moment(name: str, value: date | None) -> str | None:
    if isinstance(value, datetime) and value.utcoffset() is None:
        raise ValueError(f"`{name}` needs a time zone.")
    return None if value is None else value.isoformat()


def _standing_path(standing: StandingApproval | str) -> str:
    return "/v1/standing/" + segment(standing if isinstance(standing, str) else standing.id)


async def delegations(gate: Transport) -> list[Delegation]:
    """Those that the caller gave, is named in, or administers."""
    return load(list[Delegation], (await gate.get("/v1/delegations"))["items"])


async def add_delegation(gate: Transport, stand_in: str, *, ends_at: date, starts_at: date | None = None) -> Delegation:
    """Name someone to decide in the caller's place. A `date` is a whole day in UTC, and a `datetime` is a moment."""
    body = {"stand_in": stand_in, "starts_at": _moment("starts_at", starts_at), "ends_at": _moment("ends_at", ends_at)}
    return load(Delegation, await gate.post("/v1/delegations", body))


async def revoke_delegation(gate: Transport, delegation: Delegation | str) -> None:
    """End a delegation now."""
    name = segment(delegation if isinstance(delegation, str) else delegation.id)
    await gate.send("POST", f"/v1/delegations/{name}/revoke")


async def standing_approvals(gate: Transport) -> list[StandingApproval]:
    """Those in force that the caller may see."""
    return load(list[StandingApproval], (await gate.get("/v1/standing"))["items"])


async def standing_approval(gate: Transport, standing: StandingApproval | str) -> StandingApproval:
    """Read one, in force or not."""
    return load(StandingApproval, await gate.get(_standing_path(standing)))


async def revoke_standing_approval(gate: Transport, standing: StandingApproval | str) -> StandingApproval:
    """End one now. What it has approved stays approved."""
    return load(StandingApproval, await gate.post(_standing_path(standing) + "/revoke", {}))
