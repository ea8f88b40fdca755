import { Annotation } from "@langchain/langgraph";

import type { ApprovalRequest } from "../types.js";

/** How far the resumer got with one continuation. Each stage is saved before the step that it permits. */
export interface Progress {
  continuation: string;
  request: string;
  digest: string;
  claim_id?: string;
  /** `claiming`: the branch has not begun. `entered`: it may have. `ran`: its changes are saved. `done`: all is told. */
  stage: "claiming" | "entered" | "ran" | "done";
  messages: string[];
  /** How many of the messages the application has taken. */
  told: number;
}

/** Spread `ApprovalAnnotation.spec` into your graph's state. The first three keys are set only while a branch runs. */
export const ApprovalAnnotation = Annotation.Root({
  entry: Annotation<"approval" | undefined>,
  enter_at: Annotation<string | undefined>,
  /** The request, with its outcome and its approved content. */
  approval: Annotation<ApprovalRequest | undefined>,
  /** The resumer's own notes. Leave them alone. */
  visto_resumed: Annotation<Progress[] | undefined>,
});
