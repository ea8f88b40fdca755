/** The routes that manage tenants, people and agents. */

import type { Json } from "./json.js";
import { segment, type Transport } from "./transport.js";
import type { CallOptions } from "./types.js";

type Tables = { [name: string]: { [key: string]: Json | undefined } };

/** The tables have the keys of the configuration file. */
export interface TenantSettings {
  label?: string | null;
  vars?: { [name: string]: Json };
  destinations?: Tables;
  channels?: Tables;
  actions?: Tables;
}

/** Each secret is `********`. Put back in the same place, that keeps the secret. */
export interface Tenant extends Required<TenantSettings> {
  scope: string;
  /** One for each setting that no longer fits the configuration file. */
  warnings?: string[];
}

export interface TenantPage {
  items: Pick<Tenant, "scope" | "label">[];
  next_cursor: string | null;
}

export interface Roles {
  /** Of the whole installation. */
  admin?: boolean;
  /** All the tenants that they administer. */
  admin_of?: string[];
}

export interface Passkey {
  id: string;
  label: string | null;
  added_at: string;
  /** It approves nothing while this is null. */
  confirmed_by: string | null;
}

export interface Person extends Roles {
  email: string;
  grants: string[];
  invited: boolean;
  passkeys?: Passkey[];
  warnings?: string[];
}

export interface Invitation {
  email: string;
  /** Only an administrator of the whole installation is ever given it. */
  url: string | null;
  undelivered?: true;
  warnings?: string[];
}

/** Empty `actions` or `scopes` allow all. */
export interface AgentLimits {
  actions?: string[];
  scopes?: string[];
  callbacks?: string[];
}

export interface Agent extends Required<AgentLimits> {
  name: string;
}

/** They are given this once. */
export interface AgentSecrets {
  name: string;
  key: string;
  webhook_secret: string;
}

/** For a management key or an administrator. Calls that invite, add, rotate, remove or delete are never retried. */
export class Management {
  readonly #transport: Transport;

  constructor(transport: Transport) {
    this.#transport = transport;
  }

  /** Adds a tenant, or replaces all of its settings. What is left out is removed. */
  async putTenant(scope: string, settings: TenantSettings, { signal }: CallOptions = {}): Promise<Tenant> {
    return this.#transport.json({ method: "PUT", path: tenantPath(scope), json: settings, signal });
  }

  async tenant(scope: string, { signal }: CallOptions = {}): Promise<Tenant> {
    return this.#transport.json({ path: tenantPath(scope), signal });
  }

  /** One page, by scope. */
  async tenants({ signal, ...query }: CallOptions & { limit?: number; cursor?: string } = {}): Promise<TenantPage> {
    return this.#transport.json({ path: "/v1/tenants", query, signal });
  }

  /** Withdraws what the tenant has open, and destroys its secrets. */
  async deleteTenant(scope: string, { signal }: CallOptions = {}): Promise<void> {
    await this.#end("DELETE", tenantPath(scope), signal);
  }

  async people({ signal }: CallOptions = {}): Promise<Person[]> {
    return (await this.#transport.json<{ items: Person[] }>({ path: "/v1/people", signal })).items;
  }

  /** Adds and invites a person. If they are listed already, this throws a `KeyConflictError`: use `changePerson`. */
  async invite(
    email: string,
    { signal, ...rest }: CallOptions & Roles & { grants?: string[] } = {},
  ): Promise<Invitation> {
    return this.#transport.json({ path: "/v1/people", json: { email, ...rest }, once: true, signal });
  }

  async changePerson(
    email: string,
    { signal, ...json }: CallOptions & Roles & { grant?: string[]; revoke?: string[] },
  ): Promise<Person> {
    return this.#transport.json({ path: `/v1/people/${segment(email)}`, json, signal });
  }

  /** Lets another person's passkey count for approvals. Ask them for its id first. */
  async confirmPasskey(email: string, id: string, { signal }: CallOptions = {}): Promise<Person> {
    return this.#transport.json({ path: `${passkeyPath(email, id)}/confirm`, json: {}, signal });
  }

  /** Ends their sign-ins too. */
  async removePasskey(email: string, id: string, { signal }: CallOptions = {}): Promise<Person> {
    return this.#transport.json({ path: `${passkeyPath(email, id)}/remove`, json: {}, once: true, signal });
  }

  /** A tenant's administrator takes away only what they hold in that tenant. */
  async removePerson(email: string, { signal }: CallOptions = {}): Promise<void> {
    await this.#end("POST", `/v1/people/${segment(email)}/remove`, signal);
  }

  async agents({ signal }: CallOptions = {}): Promise<Agent[]> {
    return (await this.#transport.json<{ items: Agent[] }>({ path: "/v1/agents", signal })).items;
  }

  /** If the answer is lost, rotate the agent for a new key. */
  async addAgent(name: string, { signal, ...limits }: CallOptions & AgentLimits = {}): Promise<AgentSecrets> {
    return this.#transport.json({ path: "/v1/agents", json: { name, ...limits }, once: true, signal });
  }

  /** Each list that is given replaces the agent's own. */
  async changeAgent(name: string, { signal, ...json }: CallOptions & AgentLimits): Promise<Agent> {
    return this.#transport.json({ path: `/v1/agents/${segment(name)}`, json, signal });
  }

  /** The old secrets go on working for `overlap` seconds. */
  async rotateAgent(name: string, { signal, ...json }: CallOptions & { overlap?: number } = {}): Promise<AgentSecrets> {
    return this.#transport.json({ path: `/v1/agents/${segment(name)}/rotate`, json, once: true, signal });
  }

  /** Withdraws what it has open. */
  async removeAgent(name: string, { signal }: CallOptions = {}): Promise<void> {
    await this.#end("POST", `/v1/agents/${segment(name)}/remove`, signal);
  }

  #end(method: "POST" | "DELETE", path: string, signal: AbortSignal | undefined): Promise<string> {
    return this.#transport.send({ method, path, once: true, signal }, (response) => response.text());
  }
}

function passkeyPath(email: string, id: string): string {
  return `/v1/people/${segment(email)}/passkeys/${segment(id)}`;
}

function tenantPath(scope: string): string {
  return `/v1/tenants/${scope.split("/").map(segment).join("/")}`;
}
