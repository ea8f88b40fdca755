import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { promisify } from "node:util";

import { Child, freePort, scratch, until } from "./process.ts";

const BINARY = resolve(process.env.VISTO_BIN ?? join(import.meta.dirname, "../../../target/debug/visto"));

export interface GateOptions {
  /** A file that reads VISTO_LISTEN, VISTO_DATABASE and VISTO_SECRET_KEY_FILE. */
  config: string;
  env?: Record<string, string>;
}

/** The real server, on a port and a database of its own. */
export class Gate {
  readonly url: string;
  readonly #config: string;
  readonly #env: Record<string, string>;
  #child: Child | undefined;

  private constructor(port: number, { config, env }: GateOptions) {
    const data = scratch();
    this.url = `http://127.0.0.1:${port}`;
    this.#config = config;
    this.#env = {
      VISTO_LISTEN: `127.0.0.1:${port}`,
      VISTO_DATABASE: `sqlite:${join(data, "visto.db")}`,
      VISTO_SECRET_KEY_FILE: join(data, "secret.key"),
      ...env,
    };
  }

  static async launch(options: GateOptions): Promise<Gate> {
    if (!existsSync(BINARY)) throw new Error(`There is no server at ${BINARY}. Run \`cargo build\`, or set VISTO_BIN.`);
    const gate = new Gate(await freePort(), options);
    await gate.start();
    return gate;
  }

  async start(): Promise<void> {
    this.#child = new Child(BINARY, ["serve", "--config", this.#config], { env: this.#env });
    await this.#child.answers(`${this.url}/readyz`);
  }

  /** With no warning, as in a crash. */
  async kill(): Promise<void> {
    await this.#child?.kill();
  }

  async addAgent(name: string, ...flags: string[]): Promise<{ key: string; webhook_secret: string }> {
    return JSON.parse(await this.command("agents", "add", name, ...flags, "--json")) as {
      key: string;
      webhook_secret: string;
    };
  }

  /** Gives their token. */
  async addPerson(email: string, ...grants: string[]): Promise<string> {
    await this.command("people", "add", email, ...grants.flatMap((grant) => ["--grant", grant]));
    return (JSON.parse(await this.command("people", "token", email, "--json")) as { token: string }).token;
  }

  /** Signs in as this person, and asks on their account page for a code that links them through a webhook channel. */
  async linkCode(email: string, channel: string): Promise<string> {
    const cookies: string[] = [];
    const open = async (path: string, body?: URLSearchParams): Promise<string> => {
      const headers = { cookie: cookies.join("; "), origin: this.url };
      const init = { method: body ? "POST" : "GET", headers, body, redirect: "manual" } as const;
      const response = await fetch(new URL(path, this.url), init);
      cookies.push(...response.headers.getSetCookie().map((cookie) => cookie.replace(/;.*/, "")));
      const [page, next] = [await response.text(), response.headers.get("location")];
      return next ? open(next) : page;
    };
    const submit = async (page: string, action: string): Promise<string> => {
      const form = (await open(page)).split(`action="${action}"`)[1]?.split("</form>")[0] ?? "";
      const fields = [...form.matchAll(/name="(\w+)" value="(.*?)"/g)];
      return open(
        action,
        new URLSearchParams(fields.map(([, name = "", value = ""]): [string, string] => [name, value])),
      );
    };
    const link = new URL((JSON.parse(await this.command("people", "link", email, "--json")) as { url: string }).url);
    await submit(link.pathname, link.pathname);
    return /id="code">(.*?)</.exec(await submit("/account", `/account/webhook:${channel}`))?.[1] ?? "";
  }

  /** Waits until the channels have nothing left to do. */
  async untilCardsAreStored(): Promise<void> {
    const file = this.#env.VISTO_DATABASE?.replace("sqlite:", "") ?? "";
    using database = new (await import("node:sqlite")).DatabaseSync(file, { readOnly: true, timeout: 30_000 });
    await until("the cards' jobs", () => !database.prepare("SELECT 1 FROM jobs WHERE lane LIKE 'cards:%'").get());
  }

  async command(...words: string[]): Promise<string> {
    return (
      await promisify(execFile)(BINARY, [...words, "--config", this.#config], { env: { ...process.env, ...this.#env } })
    ).stdout;
  }
}
