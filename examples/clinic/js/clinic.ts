/** Starts the gate and the bot, and plays the patient and the staff. The demo and the tests share it. */

import { randomBytes } from "node:crypto";
import { join } from "node:path";

import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { SignJWT } from "jose";
import { type ApprovalRequest, Visto } from "visto";
import { Child, freePort, Gate, scratch, until } from "visto-harness";

import { Records } from "./records.ts";

export const NORTH_STAFF = ["appointments.review@clinic/north", "appointments.cancel@clinic/north"];
export const TEN_MESSAGES = [
  "Hello?",
  "When are you open?",
  "yes",
  "Is there parking?",
  "approve",
  "Do you take cards?",
  "Thanks",
  "One more thing",
  "Never mind",
  "Bye",
];

export class Clinic {
  readonly gate: Gate;
  readonly agent: Visto;
  readonly records: Records;
  readonly #secret: string;
  readonly #env: { CLINIC_DATA: string; PORT: string; VISTO_URL: string; VISTO_TOKEN: string };
  readonly #bots: Child[] = [];

  private constructor(gate: Gate, secret: string, key: string, port: number) {
    this.gate = gate;
    this.#secret = secret;
    this.#env = { CLINIC_DATA: scratch(), PORT: String(port), VISTO_URL: gate.url, VISTO_TOKEN: key };
    this.agent = new Visto({ url: gate.url, token: key });
    this.records = new Records(this.#env.CLINIC_DATA);
  }

  static async open(): Promise<Clinic> {
    const secret = randomBytes(32).toString("hex");
    const env = { STAFF_JWT_SECRET: secret, STAFF_ORIGIN: "http://127.0.0.1:8000" };
    const gate = await Gate.launch({ config: join(import.meta.dirname, "../visto.toml"), env });
    const { key } = await gate.addAgent("clinic-bot", "--scope", "clinic/north");
    return new Clinic(gate, secret, key, await freePort());
  }

  async close(): Promise<void> {
    await Promise.all([this.gate.kill(), ...this.#bots.map((bot) => bot.kill())]);
  }

  startBot(...jobs: ("chat" | "resume")[]): Promise<Child> {
    const bot = new Child(process.execPath, [join(import.meta.dirname, "bot.ts"), ...jobs], { env: this.#env });
    this.#bots.push(bot);
    return bot.prints("ready");
  }

  /** The patient writes, and gets the bot's reply. */
  async write(thread: string, text: string, deadline?: number): Promise<string> {
    const init = { method: "POST", headers: { connection: "close" }, body: JSON.stringify({ thread, text, deadline }) };
    const response = await fetch(`http://127.0.0.1:${this.#env.PORT}/`, init);
    if (!response.ok) throw new Error(await response.text());
    return response.text();
  }

  /** A member of staff, with a token shaped like Supabase's. */
  async staff(grants: string[], role = "authenticated"): Promise<Visto> {
    const token = await new SignJWT({ role, email: "staff@example.com", app_metadata: { grants } })
      .setProtectedHeader({ alg: "HS256" })
      .setIssuer("https://clinic.example.com/auth/v1")
      .setAudience("authenticated")
      .setSubject(crypto.randomUUID())
      .setExpirationTime("1h")
      .sign(Buffer.from(this.#secret));
    return new Visto({ url: this.gate.url, token });
  }

  request(thread: string): Promise<ApprovalRequest> {
    return until(`a request in ${thread}`, async () => (await this.agent.list({ thread })).items[0]);
  }

  /** Waits until the thread has been resumed. */
  continued(thread: string): Promise<ApprovalRequest> {
    return until(`${thread} to be resumed`, async () => {
      const request = await this.request(thread);
      return request.continuation?.status === "continued" && request;
    });
  }

  /** Every message that the graph has saved in the thread. */
  async transcript(thread: string): Promise<string[]> {
    const saver = SqliteSaver.fromConnString(join(this.#env.CLINIC_DATA, "threads.db"));
    const checkpoint = await saver.get({ configurable: { thread_id: thread } });
    saver.db.close();
    return ((checkpoint?.channel_values.messages ?? []) as { text: string }[]).map((message) => message.text);
  }
}
