import { AIMessage } from "@langchain/core/messages";
import { Annotation, type BaseCheckpointSaver, MessagesAnnotation, START, StateGraph } from "@langchain/langgraph";
import type { Visto } from "visto";
import { ApprovalAnnotation, requireApproval } from "visto/langgraph";

import { ScriptedModel } from "./model.ts";
import type { Records } from "./records.ts";

const ClinicState = Annotation.Root({
  ...MessagesAnnotation.spec,
  ...ApprovalAnnotation.spec,
  /** How long staff have to answer, in seconds. */
  deadline: Annotation<number | undefined>,
});
type State = typeof ClinicState.State;
type Update = typeof ClinicState.Update;

function appointmentToCancel(state: State): string | undefined {
  return /cancel.*?\b(A-\d+)/i.exec(state.messages.at(-1)?.text ?? "")?.[1];
}

function reply(text: string): Update {
  return { messages: [new AIMessage(text)] };
}

export function buildGraph(visto: Visto, records: Records, checkpointer: BaseCheckpointSaver) {
  const model = new ScriptedModel({});
  const branches = { approved: "cancel", rejected: "tell_declined", expired: "tell_expired" } as const;

  const askStaff = requireApproval<State>(visto, {
    action: "cancel_appointment",
    content: (state, thread) => ({ appointment: appointmentToCancel(state), patient: `Patient in ${thread}` }),
    permission: "appointments.cancel",
    scope: "clinic/north/chat/{thread}",
    expires_in: (state) => state.deadline,
    branches,
    tell: ({ outcome }) =>
      outcome === null
        ? "I have asked our staff, and will write when they answer."
        : "Our staff have already dealt with that.",
  });

  // The resumer has claimed the request by now. Act on what was approved, not on the conversation, which has moved on.
  const cancel = ({ approval }: State): Update => {
    const appointment = approval?.content.appointment;
    if (!approval || typeof appointment !== "string") throw new Error("Only the resumer may enter this node.");
    records.cancel(appointment, approval.delivery.idempotency_key);
    return reply(`Your appointment ${appointment} is cancelled.`);
  };

  return new StateGraph(ClinicState)
    .addNode("chat", async (state) => ({ messages: [await model.invoke(state.messages)] }))
    .addNode("ask_staff", askStaff, { ends: Object.values(branches) })
    .addNode("cancel", cancel)
    .addNode("tell_declined", () => reply("Our staff could not cancel it. Please call us."))
    .addNode("tell_expired", () => reply("Nobody answered in time, so your appointment stands."))
    .addConditionalEdges(START, (state) => (appointmentToCancel(state) ? "ask_staff" : "chat"), ["ask_staff", "chat"])
    .compile({ checkpointer });
}
