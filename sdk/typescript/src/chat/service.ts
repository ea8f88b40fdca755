/** What differs between chat services, behind the Chat SDK's adapter for each. */

import type { Adapter, Author, CardElement, Message, StateAdapter } from "chat";

import type { Notice, Receipt } from "./format.js";
import type { Words } from "./words.js";

/** One piece of a card. Any text may be an agent's. A `value` must look unlike the others, so it cannot pass for them. */
export interface Block {
  kind: "label" | "value" | "line";
  text: string;
}

/** As the Chat SDK takes it. */
export interface Text {
  content: string;
  style?: "bold" | "muted";
}

/** A press, a command or a message. */
export interface Event {
  threadId: string;
  user: Author;
  raw: unknown;
}

/** The id of every button and dialog of ours, and the name of our command. */
export const OURS = "visto";

export abstract class Service {
  /** An agent chooses `card_thread`, and adapters put parts of it into URLs. */
  abstract readonly threadPattern: RegExp;
  readonly mostButtons: number = 4;
  readonly hasDialogs: boolean = false;
  /** How to give a comment where there is no dialog. */
  readonly commentHint: keyof Words = "byReply";
  readonly canEdit: boolean = true;
  readonly adapter: Adapter;
  protected readonly state: StateAdapter;

  constructor(adapter: Adapter, state: StateAdapter) {
    this.adapter = adapter;
    this.state = state;
  }

  /** The blocks as the texts of a card, which the service shows literally. */
  abstract write(blocks: Block[]): Text[];

  /** Whether the service would show all of these texts, with room for `spare` more characters. */
  abstract fits(texts: string[], spare: number, notice: Notice): boolean;

  /** What has to be set up at the service, once. */
  async prepare(): Promise<void> {}

  /** An answer for the gate, if nothing can be posted in this thread just now. */
  async holdBack(_thread: string, _notice: Notice, _isCard: boolean): Promise<Receipt | undefined> {
    return undefined;
  }

  /** Gives the message's id. `key` is the same for each try. */
  async post(thread: string, card: CardElement, _key: string): Promise<string> {
    return (await this.adapter.postMessage(thread, card)).id;
  }

  async edit(thread: string, message: string, card: CardElement): Promise<void> {
    await this.adapter.editMessage(thread, message, card);
  }

  /** Hears of all that people do. */
  async notice(_event: Event): Promise<void> {}

  /** One that does not change, and that only the service can set. */
  userOf(event: Event): string {
    return event.user.userId;
  }

  /** As it was typed. */
  textOf(message: Message): string {
    return message.text;
  }

  isPrivate(thread: string): boolean {
    return this.adapter.isDM?.(thread) ?? false;
  }

  async privateThread(user: string): Promise<string> {
    if (!this.adapter.openDM) throw new Error(`The adapter ${this.adapter.name} cannot write to one person.`);
    return this.adapter.openDM(user);
  }

  /** Shows the gate's words to this person alone. */
  async whisper({ threadId, user }: Event, raw: string): Promise<void> {
    if (this.isPrivate(threadId)) return void (await this.adapter.postMessage(threadId, { raw }));
    if (await this.adapter.postEphemeral?.(threadId, user.userId, { raw }).catch(() => null)) return;
    await this.adapter.postMessage(await this.privateThread(user.userId), { raw });
  }
}

/** The adapter with some of its members replaced, for one call. The bot's own messages are not affected. */
export function altered(adapter: Adapter, members: Record<string, unknown>): Adapter {
  return Object.create(adapter, Object.getOwnPropertyDescriptors(members)) as Adapter;
}

export function total(texts: string[], size: (text: string) => number): number {
  return texts.reduce((sum, text) => sum + size(text), 0);
}
