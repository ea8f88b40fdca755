/** Runs inside a workflow's sandbox, apart from the steps, which alone may reach the gate. */

import { createHook, FatalError } from "workflow";

import { Visto } from "../client.js";
import { ExpiredError, isTransient, WrongStateError } from "../errors.js";
import { parseJson, stringifyJson } from "../json.js";
import { setting } from "../settings.js";
import type { ApprovalRequest, Content, Outcome, Proposal } from "../types.js";
import { TOKEN_PREFIX } from "./token.js";

export interface WorkflowProposal extends Omit<Proposal, "continuation" | "join"> {
  /** Where `visto/workflow/route` is mounted. Default: `VISTO_CALLBACK_URL`. */
  callback_url?: string;
}

/** A request with an outcome, and what the reviewer said with it. */
export interface Answer extends ApprovalRequest {
  outcome: Outcome;
  comment: string | null;
}

/** Proposes, and suspends the workflow until the request has an outcome. Call it in a `"use workflow"` function. */
export async function requestApproval({ callback_url, ...proposal }: WorkflowProposal): Promise<Answer> {
  // The sandbox seeds this, so every replay of the run gets the same token.
  const token = TOKEN_PREFIX + crypto.randomUUID();
  return awaitOutcome(token, async () => ({
    ask: read(await propose(stringifyJson(proposal), token, callback_url)),
    isNew: true,
  }));
}

/** Revises a request that `requestApproval` gave, and suspends until the new revision has an outcome. */
export async function reviseApproval(
  earlier: ApprovalRequest,
  content: Content,
  options: { title?: string; summary?: string; expires_in?: number } = {},
): Promise<Answer> {
  const token = earlier.continuation?.thread;
  if (!token?.startsWith(TOKEN_PREFIX))
    throw new FatalError("reviseApproval takes a request that requestApproval gave.");
  return awaitOutcome(token, async () => {
    const ask = read(await revise(earlier.id, earlier.digest, stringifyJson(content), options));
    return { ask, isNew: ask.digest !== earlier.digest };
  });
}

async function awaitOutcome(
  token: string,
  call: () => Promise<{ ask: ApprovalRequest; isNew: boolean }>,
): Promise<Answer> {
  const hook = createHook<string>({ token });
  try {
    // A hook exists only once the run has suspended, and a rule may decide in the same instant as we ask.
    if (await hook.getConflict()) throw new FatalError("Another run is already waiting for this request.");
    const { ask, isNew } = await call();
    if (!isNew && ask.outcome !== null) return answer(ask);
    for await (const payload of hook) {
      const request = read(payload);
      // Pushes come at least once, so one about an earlier revision may come again.
      if (request.id === ask.id && request.revision >= ask.revision) return answer(request);
    }
    throw new FatalError("The hook was disposed before the request had an outcome.");
  } finally {
    hook.dispose();
  }
}

function answer(request: ApprovalRequest): Answer {
  const decision = request.decisions.findLast(({ revision }) => revision === request.revision);
  return { ...request, outcome: request.outcome as Outcome, comment: decision?.comment ?? null };
}

// Requests cross into and out of steps as JSON text, which keeps their digits.
function read(text: string): ApprovalRequest {
  return parseJson(text) as ApprovalRequest;
}

async function propose(proposal: string, thread: string, callback: string | undefined): Promise<string> {
  "use step";
  return atGate((visto) => {
    const url = setting(callback, "callback_url", "VISTO_CALLBACK_URL");
    return visto.propose({ ...(parseJson(proposal) as Proposal), continuation: { thread, url } });
  });
}
propose.maxRetries = 30;

async function revise(id: string, digest: string, content: string, options: object): Promise<string> {
  "use step";
  return atGate((visto) =>
    visto.revise({ id, digest }, parseJson(content) as Content, options).catch(async (error: unknown) => {
      // It closed while the workflow was writing the revision, and that is an outcome like any other.
      const request =
        error instanceof ExpiredError || error instanceof WrongStateError ? await visto.get(id) : undefined;
      if (request?.outcome) return request;
      throw error;
    }),
  );
}
revise.maxRetries = 30;

/** Lets the step be retried for an outage, and not for a refusal. */
async function atGate(call: (visto: Visto) => Promise<ApprovalRequest>): Promise<string> {
  try {
    return stringifyJson(await call(new Visto()));
  } catch (error) {
    throw isTransient(error) ? error : new FatalError(String(error));
  }
}
