import { execFileSync } from "node:child_process";
import { chownSync, existsSync, globSync } from "node:fs";
import { delimiter, join } from "node:path";

import { Child, freePort, scratch } from "./process.ts";

export interface Mail {
  To: { Address: string }[];
  Subject: string;
  Text: string;
}

/** A real SMTP server that keeps what it receives. */
export class Mailpit {
  readonly smtpUrl: string;
  readonly child: Child;
  readonly #api: string;

  private constructor(http: number, smtp: number) {
    this.smtpUrl = `smtp://127.0.0.1:${smtp}`;
    this.#api = `http://127.0.0.1:${http}/api/v1`;
    const addresses = ["--listen", `127.0.0.1:${http}`, "--smtp", `127.0.0.1:${smtp}`];
    this.child = new Child("mailpit", [
      ...addresses,
      "--database",
      join(scratch(), "mail.db"),
      "--disable-version-check",
      "--smtp-disable-rdns",
    ]);
  }

  static async launch(): Promise<Mailpit> {
    const mailpit = new Mailpit(await freePort(), await freePort());
    await mailpit.child.answers(`${mailpit.#api}/messages`);
    return mailpit;
  }

  async mails(): Promise<Mail[]> {
    const { messages } = (await (await fetch(`${this.#api}/messages`)).json()) as { messages: { ID: string }[] };
    return Promise.all(
      messages.map(async ({ ID }) => (await (await fetch(`${this.#api}/message/${ID}`)).json()) as Mail),
    );
  }
}

/** A throwaway PostgreSQL, from PATH or where Debian puts it. */
export async function startPostgres(): Promise<{ url: string; child: Child }> {
  const places = [...(process.env.PATH ?? "").split(delimiter), ...globSync("/usr/lib/postgresql/*/bin")];
  const bin = places.find((place) => existsSync(join(place, "initdb")));
  if (!bin) throw new Error("These tests need PostgreSQL's initdb and postgres on PATH.");
  const [data, port] = [scratch(), await freePort()];
  // PostgreSQL refuses to run as root.
  const user = process.getuid?.() === 0 ? { uid: idOfNobody("-u"), gid: idOfNobody("-g") } : undefined;
  if (user) chownSync(data, user.uid, user.gid);
  const options = { ...user, cwd: data, env: { LC_ALL: "C" } };
  await new Child(
    join(bin, "initdb"),
    ["-D", data, "-U", "test", "-A", "trust", "-E", "UTF8", "--no-sync"],
    options,
  ).succeeds();
  const child = new Child(
    join(bin, "postgres"),
    ["-D", data, "-h", "127.0.0.1", "-p", String(port), "-k", ""],
    options,
  );
  return {
    url: `postgres://test@127.0.0.1:${port}/postgres`,
    child: await child.prints("ready to accept connections"),
  };
}

function idOfNobody(flag: string): number {
  return Number(execFileSync("id", [flag, "nobody"], { encoding: "utf8" }));
}
