/** What the four mocks have in common, so that one test drives any of them. */

import assert from "node:assert/strict";
import { createSign, generateKeyPairSync } from "node:crypto";

import { until } from "../process.ts";

/** What a bot sent to a service. */
export interface Call {
  method: string;
  url: URL;
  authorization: string;
  // Each mock asserts what it needs of it.
  body: any;
}

export type Answer = [status: number, body?: object];

/** A message as its readers see it. */
export interface Seen {
  id: string;
  /** The service's own name for the conversation. */
  place: string;
  text: string;
  /** The part of it in which the service looks for markup, links and mentions. */
  live: string;
  /** What each sends, by label. */
  buttons: Record<string, any>;
  /** The only person who sees it. */
  onlyFor?: string;
}

/** What a service sends to a bot. It can be delivered twice. */
export interface Delivery {
  headers: Record<string, string>;
  body: string;
}

export const rsa = generateKeyPairSync("rsa", { modulusLength: 2048 });

export function jwt(claims: object): string {
  const now = Math.floor(Date.now() / 1000);
  const parts = [
    { alg: "RS256", typ: "JWT", kid: "key" },
    { iat: now, nbf: now - 5, exp: now + 3600, ...claims },
  ];
  const signed = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
  return `${signed}.${createSign("sha256").update(signed).sign(rsa.privateKey, "base64url")}`;
}

let serial = 0;

export function newId(): string {
  return String(1_700_000_000_000_000_000n + BigInt(++serial));
}

export abstract class MockChat {
  abstract readonly name: string;
  abstract readonly hosts: string[];
  /** What its adapter reads. */
  abstract readonly env: Record<string, string>;
  readonly messages: Seen[] = [];
  /** The bodies of the messages that were posted and edited, by the name of their official type. */
  readonly sent: [type: string, body: object][] = [];
  /** The next posts get these answers. */
  readonly faults: Answer[] = [];
  botUrl = "";

  /** Throws at a call that the service would not know or take. */
  abstract answer(call: Call): Answer;
  abstract newUser(): string;
  /** A conversation that this user is in: the service's name for it, and the Chat SDK's for it and for its channel. */
  abstract newPlace(user: string): { place: string; thread: string; channel: string };
  /** A message to the bot: in this place, or else in private. */
  abstract message(user: string, text: string, place?: string): Delivery;
  abstract pressOf(user: string, card: Seen, label: string): Delivery;

  /** Something that only the bot is to read. */
  async confide(user: string, text: string): Promise<string> {
    return this.told(user, () => this.deliver(this.message(user, text)));
  }

  async requestChanges(user: string, card: Seen, comment: string): Promise<void> {
    assert.match(await this.refusal(user, card, "Request changes"), /^What should change\?/);
    assert.equal(await this.confide(user, comment), "Your decision is in.");
  }

  async deliver({ headers, body }: Delivery, status = 200): Promise<string> {
    const all = { "content-type": "application/json", connection: "close", ...headers };
    const response = await fetch(`${this.botUrl}/${this.name}`, { method: "POST", headers: all, body });
    const text = await response.text();
    assert.equal(response.status, status, text);
    return text;
  }

  /** Gives what this person alone is told after `act`. */
  async told(user: string, act: () => Promise<unknown>): Promise<string> {
    const before = this.messages.length;
    await act();
    const isTheirs = (seen: Seen): boolean => seen.onlyFor === user && !seen.text.includes("Open in Visto");
    return (await until(`${this.name} to tell ${user}`, () => this.messages.slice(before).find(isTheirs))).text;
  }

  refusal(user: string, card: Seen, label: string): Promise<string> {
    return this.told(user, () => this.deliver(this.pressOf(user, card, label)));
  }

  /** The newest message that says all of this, as it is at that moment. */
  async seen(...words: string[]): Promise<Seen> {
    const says = ({ text }: Seen): boolean => words.every((word) => text.includes(word));
    return { ...(await until(`${this.name} to show ${words.join(", ")}`, () => this.messages.findLast(says))) };
  }

  protected edit(id: string | undefined, changes: Partial<Seen>): Seen | undefined {
    const seen = this.messages.find((message) => message.id === id);
    return seen && Object.assign(seen, changes);
  }
}
