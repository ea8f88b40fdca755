import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { promisify } from "node:util";

import { Child, freePort, scratch } from "./process.ts";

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

  async command(...words: string[]): Promise<string> {
    return (
      await promisify(execFile)(BINARY, [...words, "--config", this.#config], { env: { ...process.env, ...this.#env } })
    ).stdout;
  }
}
