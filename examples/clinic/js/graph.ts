import { AIMessage } from "@langchain/core/messages";
import { Annotation, type BaseCheckpointSaver, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import type { ApprovalRequest, Visto } from "visto";
import { ApprovalAnnotation, requireApproval } from "visto/langgraph";

import { ScriptedModel } from "./model.ts";
import type { Records } from "./records.ts";

const ClinicState = Annotation.Root({
  ...MessagesAnnotation.spec,
  ...ApprovalAnnotation.spec,
  /** How long staff have to answer, in seconds. */
  deadline: Annotation<number | undefined>,
  /** How often each appointment's request has expired. */
  expiries: Annotation<Record<string, number> | undefined>,
});
type State = typeof ClinicState.State;
type Update = typeof ClinicState.Update;

const ALREADY = "Your appointment is already cancelled.";
const DECLINED = "Our staff could not cancel it. Please call us.";
const UNSURE = "I am not sure that your appointment was cancelled. Our staff will check.";

/** The appointment that the last message wants cancelled, and the reason if it gives one. */
function wish(state: State): { appointment: string; reason?: string } | undefined {
  const [, appointment, reason] = /cancel.*?\b(A-\d+)(?: because (.+))?/i.exec(state.messages.at(-1)?.text ?? "") ?? [];
  return appointment ? { appointment: appointment.toUpperCase(), ...(reason && { reason }) } : undefined;
}

/** One request for each appointment, so new words revise it. After an expiry the patient can ask afresh. */
function key(state: State): string {
  const appointment = wish(state)?.appointment ?? "";
  return `${appointment}/${state.expiries?.[appointment] ?? 0}`;
}

function tell({ state }: ApprovalRequest): string {
  if (state === "pending") return "I have asked our staff, and will write when they answer.";
  if (state === "approved" || state === "sending") return "Our staff have agreed, and I am cancelling it now.";
  if (state === "expired") return "Nobody answered in time. Ask me again in a moment.";
  return state === "sent" ? ALREADY : state === "unknown" ? UNSURE : DECLINED;
}

/** What staff decided on, not what the conversation has come to say since. */
function decided({ approval }: State): { appointment: string; comment?: string | null; idempotencyKey: string } {
  const appointment = approval?.content.appointment;
  if (!approval || typeof appointment !== "string") throw new Error("Only the resumer may enter this node.");
  const comment = approval.decisions.findLast(({ revision }) => revision === approval.revision)?.comment;
  return { appointment, comment, idempotencyKey: approval.delivery.idempotency_key };
}

function reply(text: string, comment?: string | null): Update {
  return { messages: [new AIMessage(comment ? `${text} ${comment}` : text)] };
}

export function buildGraph(visto: Visto, records: Records, checkpointer: BaseCheckpointSaver) {
  const model = new ScriptedModel({});
  const branches = {
    approved: "cancel",
    rejected: "tell_declined",
    expired: "tell_expired",
    unknown: "tell_unsure",
  } as const;

  const askStaff = requireApproval<State>(visto, {
    action: "cancel_appointment",
    content: (state, thread) => ({ ...wish(state), patient: `Patient in ${thread}` }),
    permission: "appointments.cancel",
    scope: "clinic/north/chat/{thread}",
    key,
    expires_in: (state) => state.deadline ?? 4 * 3600,
    branches,
    tell,
  });

  // The resumer has claimed the request by now.
  const cancel = (state: State): Update => {
    const { appointment, comment, idempotencyKey } = decided(state);
    records.cancel(appointment, idempotencyKey);
    return reply(`Your appointment ${appointment} is cancelled.`, comment);
  };

  // The calendar has the last word: the patient may have cancelled in another conversation.
  const stands = (state: State, text: string): Update => {
    const { appointment, comment } = decided(state);
    return records.cancellations(appointment) ? reply(ALREADY) : reply(text, comment);
  };

  const tellExpired = (state: State): Update => {
    const { appointment } = decided(state);
    const expiries = { ...state.expiries, [appointment]: (state.expiries?.[appointment] ?? 0) + 1 };
    return { ...stands(state, "Nobody answered in time, so your appointment stands."), expiries };
  };

  const route = (state: State) => {
    const appointment = wish(state)?.appointment;
    return !appointment ? "chat" : records.cancellations(appointment) ? "tell_cancelled" : "ask_staff";
  };

  return new StateGraph(ClinicState)
    .addNode("chat", async (state) => ({ messages: [await model.invoke(state.messages)] }))
    .addNode("ask_staff", askStaff, { ends: Object.values(branches) })
    .addNode("cancel", cancel)
    .addNode("tell_cancelled", () => reply(ALREADY))
    .addNode("tell_declined", (state) => stands(state, DECLINED))
    .addNode("tell_expired", tellExpired)
    .addNode("tell_unsure", () => reply(UNSURE))
    .addConditionalEdges(START, route, ["ask_staff", "tell_cancelled", "chat"])
    .compile({ checkpointer });
}
