import { type Act, guard, type GuardOptions } from "./guard.js";
import type { Json } from "./json.js";
import { Management } from "./management.js";
import { checkRange } from "./settings.js";
import { type ClientOptions, segment, Transport } from "./transport.js";
import type {
  Action,
  ApprovalRequest,
  CallOptions,
  Completion,
  Content,
  Cover,
  Delegation,
  FileInfo,
  Filter,
  Hint,
  LeasedContinuation,
  NewToken,
  Page,
  Pause,
  PausePreview,
  Proposal,
  RequestEvent,
  Resumed,
  Revision,
  Seen,
  StandingApproval,
  Token,
  Verdict,
} from "./types.js";
import { watch } from "./watch.js";

const MAX_WAIT_SECONDS = 60;

/** The gate's HTTP API, for an agent or a person. Every method here but `addToken` is safe to call again. */
export class Visto extends Management {
  readonly #transport: Transport;

  constructor(options: ClientOptions = {}) {
    const transport = new Transport(options);
    super(transport);
    this.#transport = transport;
  }

  /** Asks for approval and returns at once, unless `join` has a `wait`. A repeat gives the earlier request. */
  async propose(proposal: Proposal, { signal }: CallOptions = {}): Promise<ApprovalRequest> {
    return this.#transport.json({ path: "/v1/requests", json: proposal, wait: proposal.join?.wait, signal });
  }

  async get(id: string, { signal }: CallOptions = {}): Promise<ApprovalRequest> {
    return this.#transport.json({ path: pathOf(id), signal });
  }

  async revision(id: string, number: number, { signal }: CallOptions = {}): Promise<Revision> {
    return this.#transport.json({ path: `${pathOf(id)}/revisions/${segment(String(number))}`, signal });
  }

  /** Waits until `outcome` is set. After `timeout` seconds it gives the request as it is, with a null `outcome`. */
  async wait(
    id: string,
    { timeout = Infinity, signal }: CallOptions & { timeout?: number } = {},
  ): Promise<ApprovalRequest> {
    if (timeout !== Infinity) checkRange("timeout", timeout, 0, Number.MAX_SAFE_INTEGER);
    const end = performance.now() + timeout * 1000;
    for (;;) {
      const wait = Math.max(0, Math.min(MAX_WAIT_SECONDS, Math.ceil((end - performance.now()) / 1000)));
      const request = await this.#transport.json<ApprovalRequest>({ path: pathOf(id), query: { wait }, wait, signal });
      if (request.outcome !== null || performance.now() >= end) return request;
    }
  }

  /** One page, newest first. */
  async list(filter: Filter = {}, { signal }: CallOptions = {}): Promise<Page> {
    return this.#transport.json({ path: "/v1/requests", query: filter, signal });
  }

  /** Every request that matches, page after page. */
  async *iterate(filter: Filter = {}, options: CallOptions = {}): AsyncGenerator<ApprovalRequest, void> {
    let cursor = filter.cursor;
    do {
      const page = await this.list({ ...filter, cursor }, options);
      yield* page.items;
      cursor = page.next_cursor ?? undefined;
    } while (cursor !== undefined);
  }

  /** Replaces the whole content of the revision `seen`, which voids its approvals. */
  async revise(
    seen: Seen,
    content: Content,
    { signal, ...rest }: CallOptions & { title?: string; summary?: string; expires_in?: number } = {},
  ): Promise<ApprovalRequest> {
    return this.#post(seen.id, "revisions", { ...rest, digest: seen.digest, content }, signal);
  }

  async withdraw(id: string, { signal, ...rest }: CallOptions & { reason?: string } = {}): Promise<ApprovalRequest> {
    return this.#post(id, "withdraw", rest, signal);
  }

  /**
   * A person's verdict on the revision `seen`. To edit and approve, pass the whole edited `content`. With `standing`,
   * the approval covers later requests like it `for` so many seconds.
   */
  async decide(
    seen: Seen,
    verdict: Verdict,
    {
      signal,
      ...rest
    }: CallOptions & { comment?: string; content?: Content; standing?: { for: number; max?: number } } = {},
  ): Promise<ApprovalRequest> {
    return this.#post(seen.id, "decisions", { ...rest, digest: seen.digest, verdict }, signal);
  }

  /** A person settles the doubt about the attempt that they saw. */
  async resolve(
    seen: Pick<ApprovalRequest, "id" | "delivery">,
    resolution: "sent" | "not_sent" | "retry",
    { signal, ...rest }: CallOptions & { comment?: string } = {},
  ): Promise<ApprovalRequest> {
    return this.#post(seen.id, "resolve", { ...rest, attempt: seen.delivery.attempts, resolution }, signal);
  }

  /** A person queues an abandoned continuation again. */
  async replay(id: string, { signal }: CallOptions = {}): Promise<ApprovalRequest> {
    return this.#post(id, "replay", {}, signal);
  }

  /**
   * Claims the approved revision `seen`, runs `act` and reports the result. Without the claim it throws a
   * `ConflictError`, and `act` does not run. An error from `act` is thrown on, and makes the request `unknown`, or
   * `failed` if it is a `NothingDone`.
   */
  async guard<T>(seen: Seen, act: Act<T>, options: GuardOptions = {}): Promise<T> {
    return guard(this, seen, act, options);
  }

  /** Returning means "go ahead". `guard` does this and `report` for you. */
  async claim(
    seen: Seen,
    claimId: string,
    { signal, ...rest }: CallOptions & { lease?: number } = {},
  ): Promise<ApprovalRequest> {
    return this.#post(seen.id, "claim", { ...rest, digest: seen.digest, claim_id: claimId }, signal);
  }

  async report(
    id: string,
    claimId: string,
    result: "sent" | "failed" | "unknown",
    { signal, ...rest }: CallOptions & { response?: Json } = {},
  ): Promise<ApprovalRequest> {
    return this.#post(id, "result", { ...rest, claim_id: claimId, result }, signal);
  }

  /** The request's history, oldest first. */
  async events(id: string, { signal }: CallOptions = {}): Promise<RequestEvent[]> {
    return (await this.#transport.json<{ items: RequestEvent[] }>({ path: `${pathOf(id)}/events`, signal })).items;
  }

  /** All that is kept of the destination's answer. `delivery.response` has only its first 64 KiB. */
  async response(id: string, { signal }: CallOptions = {}): Promise<string> {
    return this.#transport.send({ path: `${pathOf(id)}/response`, signal }, (response) => response.text());
  }

  /** The signed receipt of a closed request, as a compact JWS. */
  async receipt(id: string, { signal }: CallOptions = {}): Promise<string> {
    return (await this.#transport.json<{ receipt: string }>({ path: `${pathOf(id)}/receipt`, signal })).receipt;
  }

  /** The public key that verifies receipts, in PEM form. After a key rotation, the retired keys follow it. */
  async receiptKey({ signal }: CallOptions = {}): Promise<string> {
    return (await this.#transport.json<{ public_key: string }>({ path: "/v1/receipt-key", signal })).public_key;
  }

  /** `scope` adds the actions of its tenant. */
  async actions({ scope, signal }: CallOptions & { scope?: string } = {}): Promise<Action[]> {
    return (await this.#transport.json<{ items: Action[] }>({ path: "/v1/actions", query: { scope }, signal })).items;
  }

  /** Stores a file of up to 20 MiB under its name and type. Put the `id` in a `file` field. */
  async upload(file: File, { signal }: CallOptions = {}): Promise<FileInfo> {
    if (typeof file?.name !== "string")
      throw new TypeError('Pass a File, such as new File([bytes], "quote.pdf", { type: "application/pdf" }).');
    return this.#transport.json({ path: "/v1/files", query: { name: file.name }, file, signal });
  }

  async download(id: string, fileId: string, { signal }: CallOptions = {}): Promise<Uint8Array> {
    const path = `${pathOf(id)}/files/${segment(fileId)}`;
    return this.#transport.send({ path, signal }, async (response) => new Uint8Array(await response.arrayBuffer()));
  }

  /** Hints that requests changed, until `signal` aborts. List again on each `connected`. */
  watch({ signal }: CallOptions = {}): AsyncGenerator<Hint, void> {
    return watch(this.#transport, signal);
  }

  /** Leases continuations that are due. `work` does this, extends and completes for you. */
  async claimContinuations({
    signal,
    ...json
  }: CallOptions & { wait?: number; max?: number; lease?: number } = {}): Promise<LeasedContinuation[]> {
    return (
      await this.#transport.json<{ items: LeasedContinuation[] }>({
        path: "/v1/continuations/claim",
        json,
        wait: json.wait,
        signal,
      })
    ).items;
  }

  async extendContinuation(
    { id, lease_token }: LeasedContinuation,
    lease: number,
    { signal }: CallOptions = {},
  ): Promise<void> {
    await this.#transport.json({
      path: `/v1/continuations/${segment(id)}/extend`,
      json: { lease_token, lease },
      signal,
    });
  }

  async completeContinuation(
    { id, lease_token }: LeasedContinuation,
    { result, messages }: Completion,
    { signal }: CallOptions = {},
  ): Promise<ApprovalRequest> {
    return this.#transport.json({
      path: `/v1/continuations/${segment(id)}/complete`,
      json: { lease_token, result, messages },
      signal,
    });
  }

  /** Those that the caller gave, is named in, or administers. */
  async delegations({ signal }: CallOptions = {}): Promise<Delegation[]> {
    return (await this.#transport.json<{ items: Delegation[] }>({ path: "/v1/delegations", signal })).items;
  }

  /** Names someone to decide in the caller's place. A day such as `2027-01-08` is a whole day in UTC. */
  async addDelegation(
    standIn: string,
    { signal, ...period }: CallOptions & { starts_at?: string | Date; ends_at: string | Date },
  ): Promise<Delegation> {
    return this.#transport.json({ path: "/v1/delegations", json: { stand_in: standIn, ...period }, signal });
  }

  async revokeDelegation(id: string, { signal }: CallOptions = {}): Promise<void> {
    const path = `/v1/delegations/${segment(id)}/revoke`;
    await this.#transport.send({ path, json: {}, signal }, (response) => response.text());
  }

  /** Those in force that the caller may see. */
  async standingApprovals({ signal }: CallOptions = {}): Promise<StandingApproval[]> {
    return (await this.#transport.json<{ items: StandingApproval[] }>({ path: "/v1/standing", signal })).items;
  }

  async standingApproval(id: string, { signal }: CallOptions = {}): Promise<StandingApproval> {
    return this.#transport.json({ path: `/v1/standing/${segment(id)}`, signal });
  }

  /** What it has approved stays approved. */
  async revokeStandingApproval(id: string, { signal }: CallOptions = {}): Promise<StandingApproval> {
    return this.#transport.json({ path: `/v1/standing/${segment(id)}/revoke`, json: {}, signal });
  }

  /** For an administrator, the pauses in force, oldest first. */
  async pauses({ signal }: CallOptions = {}): Promise<Pause[]> {
    return (await this.#transport.json<{ items: Pause[] }>({ path: "/v1/pauses", signal })).items;
  }

  /** Once this returns, no attempt or claim that it covers begins. */
  async pause(cover: Cover, { signal, ...rest }: CallOptions & { reason?: string } = {}): Promise<Pause> {
    return this.#transport.json({ path: "/v1/pauses", json: { ...cover, ...rest }, signal });
  }

  /** What would go out if the pause ended now. */
  async previewResume(id: string, { signal }: CallOptions = {}): Promise<PausePreview> {
    return this.#transport.json({ path: `/v1/pauses/${segment(id)}`, signal });
  }

  /** Rejects what is named and ends the pause. With a preview's `seen`, it does nothing if that has changed. */
  async resume(
    id: string,
    {
      signal,
      ...json
    }: CallOptions & { reject?: string[]; reject_all?: boolean; comment?: string; seen?: string } = {},
  ): Promise<Resumed> {
    return this.#transport.json({ path: `/v1/pauses/${segment(id)}/resume`, json, signal });
  }

  /** A person's own API tokens, oldest first. */
  async tokens({ signal }: CallOptions = {}): Promise<Token[]> {
    return (await this.#transport.json<{ items: Token[] }>({ path: "/v1/tokens", signal })).items;
  }

  /** Makes a token that acts as the caller. It is not retried, since each call makes another. */
  async addToken(
    label: string,
    { signal, ...end }: CallOptions & { expires_in?: number; expires_at?: string | Date } = {},
  ): Promise<NewToken> {
    return this.#transport.json({ path: "/v1/tokens", json: { label, ...end }, once: true, signal });
  }

  async revokeToken(id: string, { signal }: CallOptions = {}): Promise<void> {
    const path = `/v1/tokens/${segment(id)}/revoke`;
    await this.#transport.send({ path, json: {}, signal }, (response) => response.text());
  }

  /** Exchanges the person's JWT, which is this client's token, for a link that leads to the inbox's page `next`. */
  async signInLink({ signal, ...json }: CallOptions & { next?: string } = {}): Promise<{
    url: string;
    person: string;
  }> {
    return this.#transport.json({ path: "/v1/sign-in-links", json, signal });
  }

  #post(id: string, verb: string, json: object, signal: AbortSignal | undefined): Promise<ApprovalRequest> {
    return this.#transport.json({ path: `${pathOf(id)}/${verb}`, json, signal });
  }
}

function pathOf(id: string): string {
  return `/v1/requests/${segment(id)}`;
}
