/** For a bot that shares its Slack app with the gate, and so gets the clicks on the gate's cards. */

import { setting } from "./settings.js";

const OURS = "visto:";
const SIGNED = ["content-type", "x-slack-signature", "x-slack-request-timestamp"];
/** Slack gives up after three seconds. */
const TIMEOUT_MS = 2800;

export interface ForwardOptions {
  /** The gate's address, by default `VISTO_URL`. */
  url?: string;
}

interface Interaction {
  actions?: { value?: unknown }[];
  view?: { callback_id?: unknown };
}

/**
 * Passes a click on one of the gate's cards to the gate, and gives the answer for Slack. For any other call it gives
 * `undefined` and leaves the request unread. The bytes go as they came, so the gate checks Slack's signature itself.
 */
export async function forwardSlack(request: Request, options: ForwardOptions = {}): Promise<Response | undefined> {
  const url = `${setting(options.url, "url", "VISTO_URL").replace(/\/+$/, "")}/slack/interactions`;
  if (!request.headers.get("content-type")?.startsWith("application/x-www-form-urlencoded")) return undefined;
  const body = await request.clone().arrayBuffer();
  if (!isOurs(new TextDecoder().decode(body))) return undefined;
  const headers = SIGNED.map((name): [string, string] => [name, request.headers.get(name) ?? ""]);
  try {
    const answer = await fetch(url, { method: "POST", headers, body, signal: AbortSignal.timeout(TIMEOUT_MS) });
    const type = answer.headers.get("content-type");
    return new Response(await answer.text(), { status: answer.status, headers: type ? { "content-type": type } : {} });
  } catch {
    // Slack then shows the person that the click failed, and the buttons stay.
    return new Response("The approval gate did not answer.", { status: 502 });
  }
}

function isOurs(form: string): boolean {
  try {
    const { actions, view } = JSON.parse(new URLSearchParams(form).get("payload") ?? "") as Interaction;
    return [actions?.[0]?.value, view?.callback_id].some((mark) => typeof mark === "string" && mark.startsWith(OURS));
  } catch {
    return false;
  }
}
