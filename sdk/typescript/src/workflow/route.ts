import { resumeHook } from "workflow/api";
import { HookNotFoundError } from "workflow/errors";

import { BadWebhookError } from "../errors.js";
import { stringifyJson } from "../json.js";
import { verifyWebhook } from "../webhook.js";
import { TOKEN_PREFIX } from "./token.js";

/** The route that the gate pushes to. It checks the signature with `VISTO_WEBHOOK_SECRET` and wakes the waiting run. */
export async function POST(push: Request): Promise<Response> {
  try {
    const { thread, request } = verifyWebhook(new Uint8Array(await push.arrayBuffer()), push.headers);
    if (!thread?.startsWith(TOKEN_PREFIX)) return gone();
    await resumeHook(thread, stringifyJson(request));
    return new Response(null, { status: 204 });
  } catch (error) {
    if (error instanceof BadWebhookError) return new Response(error.message, { status: 401 });
    if (HookNotFoundError.is(error)) return gone();
    throw error;
  }
}

/** The gate records this as `no_branch`. */
function gone(): Response {
  return new Response("No run is waiting for this request.", { status: 410 });
}
