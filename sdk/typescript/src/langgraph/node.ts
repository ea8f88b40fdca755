import { AIMessage } from "@langchain/core/messages";
import type { LangGraphRunnableConfig } from "@langchain/langgraph";

import type { Visto } from "../client.js";
import { ConflictError, KeyConflictError } from "../errors.js";
import type { ApprovalRequest, Branches, Content, Proposal } from "../types.js";

/** A value, or a function that works it out from the graph's state and the thread's id. */
type From<S, T> = T | ((state: S, thread: string) => T | Promise<T>);

export interface ApprovalOptions<S> {
  action: string;
  content: From<S, Content>;
  /** The node to enter for each outcome. */
  branches: Branches;
  permission?: From<S, string | undefined>;
  /** In a string, `{thread}` becomes the thread's id. So too in `key`. */
  scope?: From<S, string | undefined>;
  expires_in?: From<S, number | undefined>;
  /** With a key, other content revises that key's request. */
  key?: From<S, string | undefined>;
  title?: From<S, string | undefined>;
  summary?: From<S, string | undefined>;
  requested_by?: From<S, string | undefined>;
  /** Has the gate push outcomes there, for `Resumer.handle`. Without it, `Resumer.run` pulls them. */
  callback_url?: string;
  /**
   * What to tell the person writing. A string is said only while the request is under way. A function is also
   * called for a draft, and for a repeat of a request that is already decided.
   */
  tell?: string | ((request: ApprovalRequest, state: S) => string | undefined);
}

/** A node that proposes and returns at once. Give it no outgoing edge: the `Resumer` enters the branches later. */
export function requireApproval<S>(
  visto: Visto,
  options: ApprovalOptions<S>,
): (state: S, config: LangGraphRunnableConfig) => Promise<{ messages?: AIMessage[] }> {
  const { action, branches, tell } = options;
  if (Object.keys(branches ?? {}).length === 0)
    throw new TypeError("`branches` must name a node for at least one outcome.");

  return async (state, config) => {
    const thread: unknown = config.configurable?.thread_id;
    if (typeof thread !== "string")
      throw new TypeError("requireApproval needs a string as `configurable.thread_id`, to come back to.");
    const read = async <T>(from: From<S, T>): Promise<T> =>
      typeof from === "function" ? (from as (state: S, thread: string) => T)(state, thread) : from;

    const readName = async (from: From<S, string | undefined>): Promise<string | undefined> =>
      typeof from === "string" ? from.replaceAll("{thread}", () => thread) : read(from);

    const proposal = {
      action,
      content: await read(options.content),
      permission: await read(options.permission),
      scope: await readName(options.scope),
      expires_in: await read(options.expires_in),
      key: await readName(options.key),
      title: await read(options.title),
      summary: await read(options.summary),
      requested_by: await read(options.requested_by),
      continuation: { thread, branches, url: options.callback_url },
    };
    const request = await proposeOrRevise(visto, proposal, config.signal);
    const text =
      typeof tell === "function"
        ? tell(request, state)
        : ["pending", "approved", "sending"].includes(request.state) && tell;
    return text ? { messages: [new AIMessage(text)] } : {};
  };
}

async function proposeOrRevise(
  visto: Visto,
  proposal: Proposal,
  signal: AbortSignal | undefined,
): Promise<ApprovalRequest> {
  const { action, key, scope, content, title, summary, expires_in, continuation } = proposal;
  try {
    return await visto.propose(proposal, { signal });
  } catch (error) {
    if (!(error instanceof KeyConflictError) || key === undefined) throw error;
    const { items } = await visto.list({ action, key, scope, thread: continuation?.thread }, { signal });
    // A key names one request per scope, and the filter also finds the scopes below.
    const [named, other] = items.filter((request) => scope === undefined || request.scope === scope);
    if (!named || other) throw error;
    return visto.revise(named, content, { title, summary, expires_in, signal }).catch((refusal: unknown) => {
      if (refusal instanceof ConflictError) return visto.get(named.id, { signal });
      throw refusal;
    });
  }
}
