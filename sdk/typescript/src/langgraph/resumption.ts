/**
 * One continuation, taken from wherever an earlier attempt died. It runs under the thread's lock.
 *
 * A claimed branch is begun only after `entered` is saved, and never when `entered` was found saved.
 */

import { AIMessage } from "@langchain/core/messages";
import type { LangGraphRunnableConfig } from "@langchain/langgraph";

import type { Visto } from "../client.js";
import { ConflictError } from "../errors.js";
import { Claim } from "../guard.js";
import type { ApprovalRequest, Completion, Continuation } from "../types.js";
import type { Progress } from "./state.js";
import type { Thread, Values } from "./thread.js";

export interface Setup {
  visto: Visto;
  say: (thread: string, text: string, id: string) => unknown;
  timeout: number;
  config: LangGraphRunnableConfig | ((continuation: Continuation) => LangGraphRunnableConfig);
}

/** A thread's continuations go out one at a time, so only a recent one can come again. */
const REMEMBERED = 20;

export class Resumption {
  readonly #setup: Setup;
  readonly #thread: Thread;
  readonly #continuation: Continuation;
  readonly #signal: AbortSignal | undefined;
  #notes: Progress[] = [];

  constructor(setup: Setup, thread: Thread, continuation: Continuation, signal: AbortSignal | undefined) {
    this.#setup = setup;
    this.#thread = thread;
    this.#continuation = continuation;
    this.#signal = signal;
  }

  /** `node` is absent when the graph no longer has it. */
  async run(node: string | undefined): Promise<Completion> {
    const { id, outcome, request: offered } = this.#continuation;
    const { visto } = this.#setup;
    this.#signal?.throwIfAborted();
    const values = await this.#thread.values();
    this.#notes = (values.visto_resumed as Progress[] | undefined) ?? [];

    // A claim that lapsed while we were down comes back under another id, but we know that its work was done.
    const unfinished = this.#notes.find(
      (note) => note.digest === offered.digest && note.claim_id && note.stage === "ran",
    );
    const note = unfinished ?? this.#notes.find(({ continuation }) => continuation === id);
    if (note?.stage === "ran" || note?.stage === "done") return this.#finish(note);
    if (note?.stage === "entered" && note.claim_id) {
      const response = "The bot stopped during the approved branch.";
      await visto.report(offered.id, note.claim_id, "unknown", { response }).catch(ignoreConflict);
      return this.#skip();
    }
    if (node === undefined) return { result: "no_branch" };

    const fresh: Progress = {
      continuation: id,
      request: offered.id,
      digest: offered.digest,
      stage: "claiming",
      messages: [],
      told: 0,
    };
    if (outcome === "approved" && offered.message === null) return this.#claimAndEnter(node, values, note ?? fresh);

    // The wait for the lock may have been long.
    const request = await visto.get(offered.id, { signal: this.#signal });
    if (request.outcome !== outcome || request.digest !== offered.digest) return { result: "retry" };
    return this.#finish(await this.#enter(node, values, fresh, request));
  }

  async #claimAndEnter(node: string, values: Values, earlier: Progress): Promise<Completion> {
    const { visto, timeout } = this.#setup;
    const { request: offered } = this.#continuation;
    // Random and saved, not derived: a bot that has lost its checkpoints must not win the same claim again.
    const claim = new Claim(visto, offered, earlier.claim_id ?? crypto.randomUUID(), timeout);
    const claiming = await this.#save({ ...earlier, claim_id: claim.id });
    const request = await claim.take(this.#signal).catch(ignoreConflict);
    if (!request) return this.#skip();

    const entered = await this.#save({ ...claiming, stage: "entered" });
    let ran: Progress;
    try {
      ran = await this.#enter(node, values, entered, request);
    } catch (error) {
      await claim.reportError(error);
      throw error;
    }
    return this.#finish(ran);
  }

  /** Runs the branch. Its changes and the note that it ran are saved together, or not at all. */
  async #enter(node: string, values: Values, note: Progress, request: ApprovalRequest): Promise<Progress> {
    const { config, timeout } = this.#setup;
    const given = typeof config === "function" ? config(this.#continuation) : config;
    // A lost lease does not abort it: the lock still holds, and stopping halfway would only create doubt.
    const signal = AbortSignal.any([AbortSignal.timeout(timeout * 1000), ...(given.signal ? [given.signal] : [])]);
    const changes = await this.#thread.branch(
      node,
      values,
      { entry: "approval", enter_at: node, approval: request },
      { ...given, signal },
    );
    return this.#save({ ...note, stage: "ran", messages: said(values.messages, changes.messages) }, changes);
  }

  async #finish(ran: Progress): Promise<Completion> {
    const { visto, say } = this.#setup;
    let note = ran;
    if (note.stage === "ran") {
      if (note.claim_id) await visto.report(note.request, note.claim_id, "sent").catch(ignoreConflict);
      for (const text of note.messages.slice(note.told)) {
        await say(this.#thread.id, text, `${note.continuation}/${note.told + 1}`);
        if (note.told + 1 < note.messages.length) note = await this.#save({ ...note, told: note.told + 1 });
      }
      await this.#save({ ...note, stage: "done", told: note.messages.length });
    }
    return { result: "continued", messages: note.messages };
  }

  /** The approved branch must not run. Unless the work is done, a newer outcome will overtake this continuation. */
  async #skip(): Promise<Completion> {
    const { state } = await this.#setup.visto.get(this.#continuation.request.id);
    return { result: state === "sent" ? "continued" : "retry" };
  }

  async #save(note: Progress, changes: Values = {}): Promise<Progress> {
    this.#notes = [...this.#notes.filter(({ continuation }) => continuation !== note.continuation), note].slice(
      -REMEMBERED,
    );
    await this.#thread.save({ ...changes, visto_resumed: this.#notes });
    return note;
  }
}

function ignoreConflict(error: unknown): undefined {
  if (error instanceof ConflictError) return undefined;
  throw error;
}

/** The text of the AI messages that a branch added. */
function said(before: unknown, after: unknown): string[] {
  if (!Array.isArray(after)) return [];
  const earlier = (Array.isArray(before) ? before : []) as { id?: string }[];
  const known = new Set(earlier.map((message) => message?.id));
  return after
    .filter(
      (message, index): message is AIMessage =>
        AIMessage.isInstance(message) && (message.id ? !known.has(message.id) : index >= earlier.length),
    )
    .map((message) => message.text)
    .filter((text) => text.trim() !== "");
}
