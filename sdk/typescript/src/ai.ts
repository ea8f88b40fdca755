/** Tools for the AI SDK. They return at once, and none of them sends or decides. */

import { jsonSchema, type JSONSchema7, type JSONValue, tool, type Tool } from "ai";

import type { Visto } from "./client.js";
import {
  ConflictError,
  ForbiddenError,
  InvalidError,
  MalformedError,
  NotFoundError,
  StaleDigestError,
  TooLargeError,
  type VistoError,
} from "./errors.js";
import { ExactNumber, stringifyJson } from "./json.js";
import type { ApprovalRequest, Content, Proposal, State } from "./types.js";

/** Added to every proposal. The model can neither see nor change these. */
export interface ToolOptions extends Pick<
  Proposal,
  "scope" | "permission" | "requested_by" | "expires_in" | "continuation" | "card_thread"
> {
  /** Default: all that the agent may propose. */
  actions?: string[];
}

/** What the model gets back. */
export interface ToolResult {
  status: State | "error";
  /** What this means, and what to do next. */
  note: string;
  request_id?: string;
  revision?: number;
  missing?: string[];
  /** The reviewer's comment on this revision, or a rule's reason. */
  comment?: string;
  edited_by_reviewer?: true;
  /** Its content, comments and answers are gone. */
  erased?: true;
  /** Given when a person edited it, or it can be revised. */
  content?: JSONValue;
  /** What the gate read for itself, if the action has facts. */
  facts?: JSONValue;
  /** What the receiver answered, or why it failed. */
  response?: string;
  errors?: { field: string; problem: string }[];
}

const STATUS = "request_status";
const REVISE = "revise_request";

const NOTES: Record<State, string> = {
  draft: `Nobody has been asked yet. Find out the missing fields, then call ${REVISE} with the whole content.`,
  pending:
    "Waiting for a person to approve it. Nothing has been done yet. Say so, and carry on. Do not propose it again.",
  changes_requested: `The reviewer wants changes. Follow the comment, and call ${REVISE} with the whole content.`,
  approved: "Approved, but not carried out yet.",
  sending: "Approved, and being carried out now.",
  sent: "Approved and carried out.",
  rejected: "Rejected, and nothing was done. Do not propose it again.",
  expired: "Its time ran out, and nothing was done.",
  withdrawn: "Withdrawn, and nothing was done.",
  failed: "Approved, but it failed and nothing was done.",
  unknown: "It may or may not have been carried out. A person will check. Do not propose it again.",
};

/** One tool for each action, named after it, plus `request_status` and `revise_request`. Make them for each conversation. */
export async function approvalTools(
  visto: Visto,
  { actions: wanted, ...fixed }: ToolOptions = {},
): Promise<Record<string, Tool<Content, ToolResult>>> {
  const offered = await visto.actions();
  const names = wanted ?? offered.map(({ name }) => name);
  const actions = names.map((name) => {
    if (name === STATUS || name === REVISE)
      throw new TypeError(`The action \`${name}\` has the name of a built-in tool. Leave it out of \`actions\`.`);
    const action = offered.find((candidate) => candidate.name === name);
    if (!action)
      throw new TypeError(
        `This agent has no action \`${name}\`. It has: ${offered.map((other) => other.name).join(", ")}.`,
      );
    return action;
  });

  // The agent's key reaches every conversation's requests, and the model must reach only this one's.
  const find = async (id: unknown, signal: AbortSignal | undefined): Promise<ApprovalRequest> => {
    const request =
      typeof id === "string" && /^req_\w+$/.test(id)
        ? await visto.get(id, { signal }).catch(ignoreNotFound)
        : undefined;
    const isOurs =
      request &&
      names.includes(request.action) &&
      (fixed.scope === undefined || request.scope === fixed.scope) &&
      (await isInThread(visto, request, fixed.continuation?.thread, signal));
    if (isOurs) return request;
    throw new NotFoundError({ code: "not_found", detail: "There is no such request in this conversation." });
  };

  const taken = new Set([STATUS, REVISE, ...names]);
  const request_id = { type: "string", description: "The request_id that an earlier tool call gave." } as const;
  const revision = { type: "integer", description: "The revision that this one replaces." } as const;
  const content = {
    type: "object",
    description: "Every field, changed or not, as the action's own tool takes them.",
  } as const;
  return {
    ...Object.fromEntries(
      actions.map(({ name, description, schema }) => [
        toolName(name, taken),
        define(
          `${description || name}\nThis only asks a person for approval, and returns at once. Leave out a field that you do not know.`,
          JSON.parse(stringifyJson(schema)) as JSONSchema7,
          (input, signal) => visto.propose({ ...fixed, action: name, content: input }, { signal }),
        ),
      ]),
    ),
    [STATUS]: define(
      "Tells how a request for approval stands.",
      { type: "object", properties: { request_id }, required: ["request_id"], additionalProperties: false },
      (input, signal) => find(input.request_id, signal),
    ),
    [REVISE]: define(
      "Replaces the content of a request, to add missing fields or make the changes asked for. It then needs approval afresh.",
      {
        type: "object",
        properties: { request_id, revision, content },
        required: ["request_id", "revision", "content"],
        additionalProperties: false,
      },
      async (input, signal) => {
        const request = await find(input.request_id, signal);
        if (input.revision === request.revision) return visto.revise(request, input.content as Content, { signal });
        throw new StaleDigestError({
          code: "stale_digest",
          detail: `The request is at revision ${request.revision}. Call ${STATUS} first.`,
        });
      },
    ),
  };
}

/** OpenAI and Anthropic refuse a dot in a tool's name. A number keeps the new name apart from those that are `taken`. */
function toolName(action: string, taken: Set<string>): string {
  if (!action.includes(".")) return action;
  const plain = action.replaceAll(".", "_");
  let name = plain;
  for (let number = 2; taken.has(name); number++) name = `${plain.slice(0, 60)}_${number}`;
  taken.add(name);
  return name;
}

function define(
  description: string,
  schema: JSONSchema7,
  call: (input: Content, signal?: AbortSignal) => Promise<ApprovalRequest>,
): Tool<Content, ToolResult> {
  return tool({
    description,
    // The gate validates, and names every bad field in words that a model can act on.
    inputSchema: jsonSchema<Content>(schema),
    execute: async (input, { abortSignal }): Promise<ToolResult> => {
      try {
        checkInput(input);
        return describe(await call(input, abortSignal));
      } catch (error) {
        if (!isForModel(error)) throw error;
        return { status: "error", note: error.message, ...(error.errors.length > 0 && { errors: error.errors }) };
      }
    },
  });
}

/** The AI SDK has parsed the model's JSON by now, so a very large number has already lost digits. */
function checkInput(input: unknown): void {
  try {
    if (typeof input !== "object" || input === null || Array.isArray(input))
      throw new TypeError("The input must be a JSON object.");
    stringifyJson(input);
  } catch (cause) {
    const detail = "The input must be a JSON object. Write a number of more than 15 digits as a string.";
    throw new InvalidError({ code: "invalid", detail }, { cause });
  }
}

function describe(request: ApprovalRequest): ToolResult {
  const comment = request.decisions.findLast(
    (decision) => decision.revision === request.revision && decision.comment,
  )?.comment;
  const response = request.delivery.error ?? request.delivery.response;
  const showsContent = !request.erased_at && (request.edited_by !== null || request.can.includes("revise"));
  return {
    status: request.state,
    request_id: request.id,
    revision: request.revision,
    note: NOTES[request.state],
    ...(request.missing.length > 0 && { missing: request.missing }),
    ...(comment && { comment }),
    ...(request.edited_by && { edited_by_reviewer: true }),
    ...(request.erased_at && { erased: true }),
    ...(showsContent && { content: withDigitsAsText(request.content) }),
    ...(request.fact_sources.length > 0 && { facts: withDigitsAsText(request.facts) }),
    ...(response && { response }),
  };
}

/** The AI SDK takes plain JSON values only. */
function withDigitsAsText(value: unknown): JSONValue {
  if (value instanceof ExactNumber) return value.digits;
  if (Array.isArray(value)) return value.map(withDigitsAsText);
  if (typeof value !== "object" || value === null) return value as JSONValue;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withDigitsAsText(item)]));
}

function isForModel(error: unknown): error is VistoError {
  return [InvalidError, ConflictError, NotFoundError, ForbiddenError, MalformedError, TooLargeError].some(
    (kind) => error instanceof kind,
  );
}

function ignoreNotFound(error: unknown): undefined {
  if (error instanceof NotFoundError) return undefined;
  throw error;
}

async function isInThread(
  visto: Visto,
  request: ApprovalRequest,
  thread: string | undefined,
  signal: AbortSignal | undefined,
): Promise<boolean> {
  if (!request.continuation || !request.erased_at) return (request.continuation?.thread ?? undefined) === thread;
  if (thread === undefined) return false;
  // Erasure leaves only a hash of the thread, by which a list still finds the request.
  for await (const { id } of visto.iterate({ thread, action: request.action }, { signal })) {
    if (id === request.id) return true;
  }
  return false;
}
