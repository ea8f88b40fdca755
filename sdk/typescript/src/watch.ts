/** The gate's stream of hints, reconnected for as long as it is read. */

import { isTransient } from "./errors.js";
import { backOff, pause } from "./time.js";
import type { Transport } from "./transport.js";
import type { Hint, State } from "./types.js";

/** Longer than the gate keeps a stream open, so this only ends one whose peer has silently gone. */
const STREAM_SECONDS = 900;

export async function* watch(transport: Transport, signal?: AbortSignal): AsyncGenerator<Hint, void> {
  let failures = 0;
  while (!signal?.aborted) {
    try {
      const body = await transport.send(
        { path: "/v1/watch", wait: STREAM_SECONDS, signal },
        async (response) => response.body,
      );
      failures = 0;
      if (body) yield* hints(body);
    } catch (error) {
      if (!isTransient(error) && !signal?.aborted) throw error;
    }
    await pause(backOff(++failures), signal);
  }
}

async function* hints(body: ReadableStream<Uint8Array>): AsyncGenerator<Hint, void> {
  const reader = body.getReader();
  const decoder = new TextDecoder();
  let rest = "";
  try {
    yield { type: "connected" };
    for (;;) {
      // A cut stream and an ended one call for the same thing: connect again.
      const chunk = await reader.read().catch(() => undefined);
      if (!chunk?.value) return;
      const lines = (rest + decoder.decode(chunk.value, { stream: true })).split("\n");
      rest = lines.pop() ?? "";
      for (const line of lines) {
        if (line.startsWith("data:"))
          yield { type: "changed", ...(JSON.parse(line.slice(5)) as { id: string; state: State }) };
      }
    }
  } finally {
    await reader.cancel().catch(() => undefined);
  }
}
