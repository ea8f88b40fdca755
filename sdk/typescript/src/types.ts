/** What the API sends and takes, under the API's own names. Times are RFC 3339 and periods are seconds. */

import type { Json } from "./json.js";

export type Content = { [field: string]: Json | undefined };

export type Outcome = "approved" | "rejected" | "changes_requested" | "expired" | "withdrawn" | "failed" | "unknown";
export type State = Outcome | "draft" | "pending" | "sending" | "sent";
export type Verdict = "approve" | "reject" | "request_changes";
export type Ability =
  | Verdict
  | "approve_standing"
  | "edit"
  | "resolve"
  | "retry"
  | "replay"
  | "revise"
  | "withdraw"
  | "claim"
  | "result";

/** The step of your flow to enter for each outcome. `expired`, `withdrawn` and `failed` fall back on `rejected`. */
export type Branches = { [outcome in Outcome]?: string };

export interface Proposal {
  action: string;
  content: Content;
  /** Names one request for good, so a repeat asks nobody twice. */
  key?: string;
  /** One line, shown as the agent's words. The action's own `title`, if it has one, takes its place. */
  title?: string;
  /** The agent's reasons, for the reviewer. */
  summary?: string;
  scope?: string;
  /** Needed to decide, on top of the action's own permission. */
  permission?: string;
  requested_by?: string;
  expires_in?: number;
  expires_at?: string | Date;
  continuation?: { thread?: string; branches?: Branches; data?: Json; url?: string };
  /** The conversation for its card, as a Chat SDK `thread.id`. It is used only where the operator allows that place. */
  card_thread?: string;
  /**
   * For a caller that cannot keep a request's id, and makes the same proposal again in the same `conversation`. `wait`
   * holds the answer until there is an outcome, for up to 60 seconds.
   */
  join?: { conversation?: string; wait?: number };
}

export interface Decision {
  /** Null when a rule decided. */
  person: string | null;
  /** The person for whom `person` stood in. */
  on_behalf_of: string | null;
  rule: string | null;
  verdict: Verdict;
  revision: number;
  comment: string | null;
  via: string;
  /** The id of the standing approval that this decision gave, or that made it. */
  standing: string | null;
  /** The id of the passkey that signed it. */
  passkey?: string;
  at: string;
}

export interface FileInfo {
  /** The value to put in a `file` field. */
  id: string;
  name: string;
  media_type: string;
  size: number;
  sha256: string;
}

export type Message = { destination: string; origin: string } & (
  | { type: "http"; method: string; path: string; content_type: string; headers?: Record<string, string>; body: string }
  | {
      type: "mail";
      from: string;
      to: string[];
      cc?: string[];
      bcc?: string[];
      reply_to?: string[];
      subject: string;
      text: string;
      html: string | null;
      attachments: string[];
    }
  | { type: "mcp"; tool: string; arguments: string }
);

/** Where and when one of the `facts` was read. */
export interface FactSource {
  name: string;
  destination: string;
  origin: string;
  read_at: string;
  /** The fields that the same record gave differently for the revision before. */
  changed: string[];
}

/** What to pause: whatever fits every part that is given, or everything. */
export type Cover = { agent?: string; action?: string; destination?: string; scope?: string } | { all: true };

export interface Pause {
  id: string;
  agent: string | null;
  action: string | null;
  destination: string | null;
  scope: string | null;
  all: boolean;
  reason: string | null;
  by: string;
  at: string;
  /** From the call that pauses: how many attempts and claims had begun before, and have not ended. */
  under_way?: number;
}

export interface HeldRequest {
  id: string;
  agent: string;
  action: string;
  destination: string | null;
  /** This and `scope` are null for an administrator who may not read the request. */
  title: string | null;
  scope: string | null;
  approved_by: string[];
  in_doubt: boolean;
  expires_at: string;
}

/** What ending a pause would let out: `count` requests, of which `requests` has the oldest 200. */
export interface PausePreview {
  pause: Pause;
  count: number;
  requests: HeldRequest[];
  still_held: number;
  seen: string;
}

export interface Resumed {
  pause: Pause;
  released: number;
  rejected: number;
  still_held: number;
}

export interface ApprovalRequest {
  id: string;
  action: string;
  agent: string;
  key: string | null;
  scope: string | null;
  permission: string | null;
  requested_by: string | null;
  reference: string | null;
  link: string | null;
  title: string;
  /** Set if the title is the agent's own words, so show it as such. */
  title_by_agent?: true;
  summary: string | null;
  state: State;
  /** What your flow acts on. Null while there is nothing to act on. */
  outcome: Outcome | null;
  /** What the caller may do to it now. */
  can: Ability[];
  revision: number;
  digest: string;
  content: Content;
  /** What the gate read for itself, as in `facts.order.price`. */
  facts: Record<string, Content>;
  fact_sources: FactSource[];
  /** Set when a person made this revision. `content` is then what they changed it to. */
  edited_by: string | null;
  /** The required fields that keep it a `draft`. */
  missing: string[];
  files: FileInfo[];
  rules: { rule: string; then: "approve" | "require" | "reject"; note: string | null }[];
  /** What the gate sends. Null where your own code acts. */
  message: Message | null;
  approvals: { needed: number; given: number };
  /** Set if each approval must be signed with a passkey, in the inbox at `url`. */
  passkey?: true;
  /** The step whose approvals it waits for. Null unless it is pending and has `steps`. */
  step: number | null;
  /** In order. Empty unless a rule has added a later step. */
  steps: { step: number; permissions: string[]; needed: number; given: number }[];
  /** The most that a standing approval may cover. Null unless its approval can be one. */
  standing: { max_for: number; same: string[]; max: number } | null;
  decisions: Decision[];
  /** The pause that keeps it from going out, or will once it is approved. */
  held: Pause | null;
  delivery: {
    attempts: number;
    idempotency_key: string;
    in_doubt: boolean;
    /** How many people must ask for a retry, and how many have. Null unless one can be asked for. */
    retry: { needed: number; given: number } | null;
    /** When the facts were read again and found to hold. */
    rechecked_at: string | null;
    status: number | null;
    response: string | null;
    error: string | null;
    /** What the receiver last said when the gate asked it, by the action's `confirm`, whether the message has arrived. */
    confirmation?: {
      finding: "arrived" | "absent" | "unanswered";
      checks: number;
      status: number | null;
      response: string | null;
      error: string | null;
    };
  };
  continuation: {
    thread: string | null;
    status: "waiting" | "queued" | "continued" | "no_branch" | "abandoned";
    continued_at: string | null;
    error: string | null;
  } | null;
  url: string;
  created_at: string;
  expires_at: string;
  undo_until: string | null;
  /** Once set, `content` is empty, and comments and answers are null. */
  erased_at: string | null;
  /** Set if the gate was restored from a backup while this was open, so it may have been sent already. */
  warning: string | null;
}

export interface Revision extends Pick<
  ApprovalRequest,
  | "revision"
  | "digest"
  | "title"
  | "title_by_agent"
  | "summary"
  | "content"
  | "facts"
  | "fact_sources"
  | "edited_by"
  | "files"
  | "message"
  | "expires_at"
> {
  /** The text of which `digest` is the hash. */
  sealed: string;
}

/** One revision of one request: the version that you read, and that your call applies to. */
export type Seen = Pick<ApprovalRequest, "id" | "digest">;

export interface Filter {
  state?: State;
  action?: string;
  /** The name of the agent that proposed them. */
  agent?: string;
  scope?: string;
  thread?: string;
  reference?: string;
  key?: string;
  /** The size of a page, up to 200. */
  limit?: number;
  cursor?: string;
}

export interface Page {
  items: ApprovalRequest[];
  next_cursor: string | null;
}

export interface RequestEvent {
  type: string;
  at: string;
  actor: string;
  actor_type: string;
  revision: number;
  [detail: string]: Json;
}

export interface Action {
  name: string;
  description: string;
  /** A JSON Schema of the content. */
  schema: { [keyword: string]: Json };
}

export interface Continuation {
  /** The same on every attempt: deduplicate on it. */
  id: string;
  entry: "approval";
  outcome: Outcome;
  enter_at: string | null;
  thread: string | null;
  data: Json;
  attempt: number;
  /** The request as it stood when it got this outcome. */
  request: ApprovalRequest;
}

export interface LeasedContinuation extends Continuation {
  lease_token: string;
}

export interface Completion {
  result: "continued" | "no_branch" | "retry";
  /** What the bot said on resuming, for the request's history. */
  messages?: string[];
}

/** A request changed, or the stream has just connected and earlier changes may have been missed. */
export type Hint = { type: "connected" } | { type: "changed"; id: string; state: State };

/** One person's word that another may decide in their place. */
export interface Delegation {
  id: string;
  giver: string;
  stand_in: string;
  starts_at: string;
  ends_at: string;
  coverage: "full" | "partial" | "unknown";
}

/** An approval that covers later requests. */
export interface StandingApproval {
  id: string;
  /** The id of the request whose approval gave it. */
  request: string;
  person: string;
  action: string;
  agent: string;
  scope: string | null;
  /** The values that a request must have. Null if the caller may not read them. */
  same: Content | null;
  given_at: string;
  until: string;
  max: number;
  /** The ids of the requests that it has let through, oldest first. */
  requests: string[];
  in_force: boolean;
}

/** One of a person's API tokens. */
export interface Token {
  id: string;
  label: string | null;
  created_at: string;
  expires_at: string | null;
  /** Right to within a minute. */
  last_used_at: string | null;
}

/** The secret is given this once. */
export interface NewToken extends Pick<Token, "id" | "expires_at"> {
  token: string;
}

export interface CallOptions {
  signal?: AbortSignal;
}
