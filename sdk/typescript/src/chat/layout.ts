/** A notice as a card of the Chat SDK's own components, as whole as the service will show it. */

import { Actions, Button, Card, type CardElement, CardText, LinkButton } from "chat";

import type { Field, Notice, NoticeButton } from "./format.js";
import { type Block, OURS, type Service } from "./service.js";

const MOST_OF_A_TITLE = 100;
const STYLES: Record<string, "primary" | "danger"> = { approve: "primary", reject: "danger", undo: "danger" };

/** `spare` is how many characters must be left for the outcome. */
export function layOut(notice: Notice, service: Service, spare = 0): { card: CardElement; whole: boolean } {
  const hasRoom = notice.buttons.length <= service.mostButtons;
  const offered = notice.buttons.filter(({ kind }) => hasRoom || kind !== "approve_standing");
  const fits = (blocks: Block[], room: number): boolean => {
    const texts = service.write(blocks).map((text) => text.content);
    return service.fits(texts, room, notice);
  };
  const all = [...values(notice.title), ...lines(...notice.warnings), ...content(notice), ...status(notice, offered)];
  if (fits(all, spare)) return { card: draw(notice, service, all, offered), whole: true };

  const buttons = offered.filter(({ approves }) => !approves);
  const least = [...values(notice.title && shortened(notice.title)), ...lines(notice.message && notice.too_long)];
  const some = [...least, ...status(notice, buttons)];
  return { card: draw(notice, service, fits(some, 0) ? some : least, buttons), whole: false };
}

function values(text: string | null): Block[] {
  return text ? [{ kind: "value", text }] : [];
}

function lines(...texts: (string | null)[]): Block[] {
  return texts.flatMap((text) => (text ? [{ kind: "line" as const, text }] : []));
}

function shortened(title: string): string {
  return title.length > MOST_OF_A_TITLE ? `${title.slice(0, MOST_OF_A_TITLE).toWellFormed()}…` : title;
}

function content({ fields, facts, message }: Notice): Block[] {
  const show = ({ label, text }: Field): Block[] => [{ kind: "label", text: label }, ...values(text)];
  const sections = message ? [...facts, message] : facts;
  return [
    ...fields.flatMap(show),
    ...sections.flatMap((section) => [...lines(`— ${section.heading} —`), ...section.fields.flatMap(show)]),
  ];
}

/** Without the line that explains the button for a standing approval, if that is left out. */
function status(notice: Notice, shown: NoticeButton[]): Block[] {
  const missing = notice.buttons.find((button) => button.kind === "approve_standing" && !shown.includes(button));
  const told = notice.status.filter(({ text }) => !missing || !text.includes(missing.label));
  const moment = notice.moment && `${notice.moment.label} ${notice.moment.at.slice(0, 16).replace("T", " ")} UTC`;
  return [...told.flatMap(({ text, quote }) => [...lines(text), ...values(quote)]), ...lines(moment)];
}

function draw(notice: Notice, service: Service, blocks: Block[], buttons: NoticeButton[]): CardElement {
  const texts = service.write(blocks).filter((text) => text.content);
  const button = ({ kind, label, token }: NoticeButton) => {
    const actionType = kind === "request_changes" && service.hasDialogs ? "modal" : "action";
    return Button({ id: OURS, label, value: token, style: STYLES[kind], actionType });
  };
  // The link also sees to it that an edit always names the buttons. Discord would otherwise keep the old ones.
  const actions = Actions([...buttons.map(button), LinkButton(notice.link)]);
  const children = [...texts.map((text) => CardText(text.content, { style: text.style })), actions];
  return Card({ title: notice.lead, children });
}
