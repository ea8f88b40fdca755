import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

import { Child, until } from "./process.ts";

const NITRO = join(import.meta.dirname, "../../../node_modules/.bin/nitro");

/** Compiles an application and its workflows into its `.output`. */
export async function buildNitro(directory: string): Promise<void> {
  await new Child(process.execPath, [NITRO, "build"], { cwd: directory }).succeeds();
}

/** Serves a built application, with Workflow's runs kept in `data`. */
export function startNitro(directory: string, port: number, data: string, env: Record<string, string>): Promise<Child> {
  const workflow = {
    WORKFLOW_TARGET_WORLD: "local",
    // A step whose process was killed is otherwise left alone for 860 s.
    WORKFLOW_INLINE_OWNERSHIP_LEASE_SECONDS: "5",
    WORKFLOW_LOCAL_DATA_DIR: data,
    WORKFLOW_LOCAL_BASE_URL: `http://127.0.0.1:${port}`,
  };
  const options = { cwd: directory, env: { HOST: "127.0.0.1", PORT: String(port), ...workflow, ...env } };
  return new Child(process.execPath, [".output/server/index.mjs"], options).prints("Listening");
}

/** The local world records a step's end in several files, and a run that is killed between them never goes on. */
export async function untilStepsAreRecorded(data: string): Promise<void> {
  await until("the steps to be recorded", () => {
    const files = readdirSync(join(data, "events")).filter((name) => name.endsWith(".json"));
    const events = files.map((name) => readFileSync(join(data, "events", name), "utf8"));
    const count = (type: string): number => events.filter((event) => event.includes(`"${type}"`)).length;
    return count("step_created") === count("step_completed");
  });
}
