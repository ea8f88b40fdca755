import { getWorld } from "workflow/runtime";

/** On start, picks up the runs that were in the middle of a step. Those that wait on a hook need nothing. */
export default async function recover(): Promise<void> {
  await (await getWorld()).start?.();
}
