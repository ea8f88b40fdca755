import { type ChildProcess, spawn, type SpawnOptions } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";

// Nothing here may call home, whatever the shell that started us has set.
Object.assign(process.env, { DO_NOT_TRACK: "1", LANGSMITH_TRACING: "false", LANGCHAIN_TRACING_V2: "false" });

const children = new Set<ChildProcess>();
const directories: string[] = [];
process.on("exit", () => {
  for (const child of children) child.kill("SIGKILL");
  for (const directory of directories) rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
});
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

/** A new directory that is removed on exit. */
export function scratch(parent: string = tmpdir()): string {
  const directory = mkdtempSync(join(parent, "visto-tmp-"));
  directories.push(directory);
  return directory;
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

/** Polls until `look` gives something truthy. */
export async function until<T>(
  what: string,
  look: () => T | Promise<T>,
  seconds = 90,
): Promise<Exclude<NonNullable<T>, false>> {
  for (const end = Date.now() + seconds * 1000; Date.now() < end; await setTimeout(40)) {
    const found = await look();
    if (found) return found as Exclude<NonNullable<T>, false>;
  }
  throw new Error(`Gave up waiting for ${what}.`);
}

/** A process that does not outlive ours. */
export class Child {
  /** All that it has printed. */
  output = "";
  /** Its exit code, or null if a signal ended it. */
  readonly exited: Promise<number | null>;
  readonly #process: ChildProcess;

  constructor(command: string, args: string[], options: SpawnOptions = {}) {
    const child = spawn(command, args, {
      ...options,
      env: { ...process.env, ...options.env },
      stdio: ["ignore", "pipe", "pipe"],
    });
    for (const stream of [child.stdout, child.stderr])
      stream.setEncoding("utf8").on("data", (text: string) => (this.output += text));
    child.on("error", (error) => (this.output += String(error)));
    children.add(child);
    this.exited = new Promise<number | null>((resolve) => child.on("close", resolve)).finally(() =>
      children.delete(child),
    );
    this.#process = child;
  }

  /** Waits for `look`, and fails at once if the process ends first. */
  async until(what: string, look: () => unknown): Promise<this> {
    await until(what, async () => {
      const hadEnded = !children.has(this.#process);
      if (await look()) return true;
      if (hadEnded) throw new Error(`${this.#process.spawnfile} ended before ${what}:\n${this.output}`);
      return false;
    });
    return this;
  }

  answers(url: string): Promise<this> {
    return this.until(`${url} answered`, () =>
      fetch(url).then(
        async (response) => (await response.text(), response.ok),
        () => false,
      ),
    );
  }

  prints(text: string): Promise<this> {
    return this.until(`it printed "${text}"`, () => this.output.includes(text));
  }

  /** Gives its output, or throws it if the process failed. */
  async succeeds(): Promise<string> {
    if ((await this.exited) !== 0) throw new Error(`${this.#process.spawnargs.join(" ")} failed:\n${this.output}`);
    return this.output;
  }

  /** Stops it where it is, so that a test can act before it does. */
  freeze(): void {
    this.#process.kill("SIGSTOP");
  }

  thaw(): void {
    this.#process.kill("SIGCONT");
  }

  kill(signal: NodeJS.Signals = "SIGKILL"): Promise<number | null> {
    this.#process.kill(signal);
    return this.exited;
  }
}
