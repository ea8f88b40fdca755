import { join } from "node:path";

import { Child } from "./process.ts";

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
