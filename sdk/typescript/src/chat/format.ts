/** What goes between the gate and a relay. The gate's OpenAPI document describes each field. */

export type Push =
  | { type: "check"; data: null }
  | { type: "card" | "redraw" | "reminder" | "alert" | "group"; data: Notice };

export interface Notice {
  id: string;
  version: number | null;
  state: string | null;
  language: string;
  account: string | null;
  thread: string | null;
  posted: string | null;
  lead: string;
  title: string | null;
  warnings: string[];
  fields: Field[];
  facts: Section[];
  message: Section | null;
  status: { text: string; quote: string | null }[];
  moment: { label: string; at: string } | null;
  link: { label: string; url: string };
  buttons: NoticeButton[];
  too_long: string;
}

export interface Field {
  label: string;
  text: string;
}

export interface Section {
  heading: string;
  fields: Field[];
}

export interface NoticeButton {
  kind: string;
  label: string;
  approves: boolean;
  token: string;
}

export interface Receipt {
  posted?: string;
  whole?: boolean;
  retry_in?: number;
  detail?: string;
}

export interface Reply {
  result: "decided" | "needs_comment" | "linked" | "refused";
  text: string;
  language: string;
}
