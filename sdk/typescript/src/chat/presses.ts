/** What people do: press a button, give a comment, or send a link code. The gate judges each, and words the answer. */

import {
  type ActionEvent,
  type Message,
  Modal,
  type ModalElement,
  type ModalResponse,
  type ModalSubmitEvent,
  type StateAdapter,
  TextInput,
} from "chat";

import type { Reply } from "./format.js";
import type { Gate } from "./gate.js";
import { type Event, OURS, type Service } from "./service.js";
import { words } from "./words.js";

const CODE = /visto-[0-9a-f]{48}(-[0-9a-f]{32})?/i;
const ASKING_MS = 10 * 60_000;

/** A question for a comment, where there is no dialog to ask it in. */
interface Asked {
  token: string;
  thread: string;
  /** The message that answered it, which a service may deliver again. */
  answer?: string;
}

export class Presses {
  readonly #service: Service;
  readonly #gate: Gate;
  readonly #state: StateAdapter;

  constructor(service: Service, gate: Gate, state: StateAdapter) {
    this.#service = service;
    this.#gate = gate;
    this.#state = state;
  }

  async onAction(event: ActionEvent): Promise<void> {
    const [service, token] = [this.#service, event.value];
    await service.notice(event);
    if (event.actionId !== OURS || !token) return;
    await this.#state.delete(this.#askedKey(event));
    const reply = await this.#press(event, token);
    if (reply.result === "decided" && service.canEdit) return;
    if (reply.result !== "needs_comment") return service.whisper(event, reply.text);
    if (service.hasDialogs && (await event.openModal(dialog(token, reply)))) return;
    await this.#state.set<Asked>(this.#askedKey(event), { token, thread: event.threadId }, ASKING_MS);
    await service.whisper(event, `${reply.text} ${words(reply.language)[service.commentHint]}`);
  }

  /** A refusal keeps what the person wrote. */
  async onDialog({ values, user, raw }: ModalSubmitEvent): Promise<ModalResponse> {
    const [token = "", comment = ""] = Object.entries(values)[0] ?? [];
    const reply = await this.#press({ threadId: "", user, raw }, token, comment);
    return reply.result === "decided"
      ? { action: "close" }
      : { action: "update", modal: dialog(token, reply, comment) };
  }

  /** Only its sender sees a command. */
  async onCommand(event: Event, text: string): Promise<void> {
    if (await this.#link(event, text, true)) return;
    const asked = await this.#state.get<Asked>(this.#askedKey(event));
    if (asked && !asked.answer) return this.#comment(event, asked, text, OURS);
    await this.#service.whisper(event, words(this.#gate.language).commandHelp);
  }

  /** Gives whether the message was for the gate, and so must not reach the bot. No other message decides anything. */
  async onMessage(threadId: string, message: Message): Promise<boolean> {
    const [service, event] = [this.#service, { threadId, user: message.author, raw: message.raw }];
    const [text, isPrivate] = [service.textOf(message), service.isPrivate(threadId)];
    await service.notice(event);
    if (await this.#link(event, text, isPrivate)) return true;
    const asked = await this.#state.get<Asked>(this.#askedKey(event));
    if (!asked || asked.answer) return asked?.answer === message.id;
    if (!isPrivate && !(service.commentHint === "byMention" && threadId === asked.thread)) return false;
    await this.#comment(event, asked, text, message.id);
    return true;
  }

  async #comment(event: Event, asked: Asked, comment: string, answer: string): Promise<void> {
    const reply = await this.#press(event, asked.token, comment);
    if (!reply.failed) await this.#state.set<Asked>(this.#askedKey(event), { ...asked, answer }, ASKING_MS);
    await this.#service.whisper(event, reply.text);
  }

  async #link(event: Event, text: string, isPrivate: boolean): Promise<boolean> {
    const code = CODE.exec(text)?.[0];
    if (!code) return false;
    const reply = await this.#gate.call(
      "links",
      { code, account: this.#account(event), private: isPrivate },
      event.raw,
    );
    await this.#service.whisper(event, reply.text);
    return true;
  }

  #press(event: Event, token: string, comment?: string): ReturnType<Gate["call"]> {
    return this.#gate.call("presses", { token, account: this.#account(event), comment }, event.raw);
  }

  #account(event: Event): string {
    return `${this.#service.adapter.name}:${this.#service.userOf(event)}`;
  }

  #askedKey(event: Event): string {
    return `visto:asked:${this.#account(event)}`;
  }
}

/** The box is named by the token, so an open dialog needs nothing stored and outlives a restart. */
function dialog(token: string, { text, language }: Reply, initialValue?: string): ModalElement {
  const box = TextInput({ id: token, label: text, multiline: true, initialValue });
  return Modal({ callbackId: OURS, title: "Visto", submitLabel: words(language).send, children: [box] });
}
