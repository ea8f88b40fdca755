"""The routes that manage tenants, people and agents. Each function here is a method of both clients."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from ._transport import Transport, segment
from ._types import load

Tables = Mapping[str, Mapping[str, Any]]


@dataclass(frozen=True)
class Tenant:
    """Each secret is `********`. Put back in the same place, that keeps the secret."""

    scope: str
    label: str | None
    vars: dict[str, Any]
    destinations: dict[str, Any]
    channels: dict[str, Any]
    actions: dict[str, Any]
    warnings: list[str]


@dataclass(frozen=True)
class TenantSummary:
    scope: str
    label: str | None


@dataclass(frozen=True)
class TenantPage:
    items: list[TenantSummary]
    next_cursor: str | None


@dataclass(frozen=True)
class Passkey:
    """It approves nothing while `confirmed_by` is None."""

    id: str
    label: str | None
    added_at: datetime
    confirmed_by: str | None


@dataclass(frozen=True)
class Person:
    email: str
    grants: list[str]
    admin: bool
    admin_of: list[str]
    invited: bool
    warnings: list[str]
    passkeys: list[Passkey] = field(default_factory=list)


@dataclass(frozen=True)
class Invitation:
    """Only an administrator of the whole installation is ever given the `url`."""

    email: str
    url: str | None
    undelivered: bool
    warnings: list[str]


@dataclass(frozen=True)
class Agent:
    """Empty `actions` or `scopes` allow all."""

    name: str
    actions: list[str]
    scopes: list[str]
    callbacks: list[str]


@dataclass(frozen=True)
class AgentSecrets:
    """They are given this once."""

    name: str
    key: str
    webhook_secret: str


@dataclass(frozen=True)
class SignInLink:
    url: str
    person: str


def _tenant_path(scope: str) -> str:
    return "/v1/tenants/" + "/".join(map(segment, scope.split("/")))


async def put_tenant(
    gate: Transport,
    scope: str,
    *,
    label: str | None = None,
    vars: Mapping[str, Any] | None = None,
    destinations: Tables | None = None,
    channels: Tables | None = None,
    actions: Tables | None = None,
) -> Tenant:
    """Add a tenant, or replace all of its settings. What is left out is removed."""
    body = {"label": label, "vars": vars, "destinations": destinations, "channels": channels, "actions": actions}
    return load(Tenant, await gate.put(_tenant_path(scope), body))


async def tenant(gate: Transport, scope: str) -> Tenant:
    """A tenant's settings, with their secrets hidden."""
    return load(Tenant, await gate.get(_tenant_path(scope)))


async def tenants(gate: Transport, *, limit: int | None = None, cursor: str | None = None) -> TenantPage:
    """One page of tenants, by scope. Pass its `next_cursor` as `cursor` for the next."""
    return load(TenantPage, await gate.get("/v1/tenants", query={"limit": limit, "cursor": cursor}))


async def delete_tenant(gate: Transport, scope: str) -> None:
    """Withdraw what the tenant has open, and destroy its secrets."""
    await gate.without_retries().send("DELETE", _tenant_path(scope))


async def people(gate: Transport) -> list[Person]:
    """Everyone whom the caller manages."""
    return load(list[Person], (await gate.get("/v1/people"))["items"])


async def invite(
    gate: Transport,
    email: str,
    *,
    grants: Sequence[str] | None = None,
    admin: bool | None = None,
    admin_of: Sequence[str] | None = None,
) -> Invitation:
    """Add and invite a person. If they are listed already, this raises `KeyConflict`: use `change_person`."""
    body = {"email": email, "grants": grants, "admin": admin, "admin_of": admin_of}
    return load(Invitation, await gate.without_retries().post("/v1/people", body))


async def change_person(
    gate: Transport,
    email: str,
    *,
    grant: Sequence[str] | None = None,
    revoke: Sequence[str] | None = None,
    admin: bool | None = None,
    admin_of: Sequence[str] | None = None,
) -> Person:
    """Give and take grants. `admin_of` replaces the list of the tenants that they administer."""
    body = {"grant": grant, "revoke": revoke, "admin": admin, "admin_of": admin_of}
    return load(Person, await gate.post(f"/v1/people/{segment(email)}", body))


async def confirm_passkey(gate: Transport, email: str, passkey: str) -> Person:
    """Let another person's passkey count for approvals. Ask them for its id first."""
    return load(Person, await gate.post(f"/v1/people/{segment(email)}/passkeys/{segment(passkey)}/confirm", {}))


async def remove_passkey(gate: Transport, email: str, passkey: str) -> Person:
    """Remove another person's passkey, and end their sign-ins."""
    path = f"/v1/people/{segment(email)}/passkeys/{segment(passkey)}/remove"
    return load(Person, await gate.without_retries().post(path, {}))


async def remove_person(gate: Transport, email: str) -> None:
    """Remove a person. A tenant's administrator takes away only what they hold in that tenant."""
    await gate.without_retries().send("POST", f"/v1/people/{segment(email)}/remove")


async def agents(gate: Transport) -> list[Agent]:
    """The agents that the caller manages."""
    return load(list[Agent], (await gate.get("/v1/agents"))["items"])


async def add_agent(
    gate: Transport,
    name: str,
    *,
    actions: Sequence[str] | None = None,
    scopes: Sequence[str] | None = None,
    callbacks: Sequence[str] | None = None,
) -> AgentSecrets:
    """Add an agent. If the answer is lost, rotate it for a new key."""
    body = {"name": name, "actions": actions, "scopes": scopes, "callbacks": callbacks}
    return load(AgentSecrets, await gate.without_retries().post("/v1/agents", body))


async def change_agent(
    gate: Transport,
    name: str,
    *,
    actions: Sequence[str] | None = None,
    scopes: Sequence[str] | None = None,
    callbacks: Sequence[str] | None = None,
) -> Agent:
    """Each list that is given replaces the agent's own."""
    body = {"actions": actions, "scopes": scopes, "callbacks": callbacks}
    return load(Agent, await gate.post(f"/v1/agents/{segment(name)}", body))


async def rotate_agent(gate: Transport, name: str, *, overlap: int | None = None) -> AgentSecrets:
    """Replace an agent's secrets. The old ones go on working for `overlap` seconds."""
    path = f"/v1/agents/{segment(name)}/rotate"
    return load(AgentSecrets, await gate.without_retries().post(path, {"overlap": overlap}))


async def remove_agent(gate: Transport, name: str) -> None:
    """Remove an agent, and withdraw what it has open."""
    await gate.without_retries().send("POST", f"/v1/agents/{segment(name)}/remove")


async def sign_in_link(gate: Transport, *, next: str | None = None) -> SignInLink:
    """Exchange the person's JWT, which is this client's token, for a link that leads to the inbox's page `next`."""
    return load(SignInLink, await gate.post("/v1/sign-in-links", {"next": next}))
