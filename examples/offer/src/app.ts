/** The application's routes. Only `/visto` checks its caller: put the others behind your own sign-in. */

import type { ModelMessage } from "ai";
import { POST as resume } from "visto/workflow/route";
import { getRun, start } from "workflow/api";

import { sendOffer } from "../workflows/offer.ts";
import { chat } from "./chat.ts";

export default {
  async fetch(request: Request): Promise<Response> {
    const { pathname, searchParams } = new URL(request.url);
    switch (`${request.method} ${pathname}`) {
      case "POST /visto":
        return resume(request);
      case "POST /offers": {
        const { order, recipient } = (await request.json()) as { order: string; recipient: string };
        return Response.json({ run: (await start(sendOffer, [order, recipient])).runId });
      }
      case "GET /offers":
        return Response.json(await getRun(searchParams.get("run") ?? "").returnValue);
      case "POST /chat": {
        const { thread, messages } = (await request.json()) as { thread: string; messages: ModelMessage[] };
        return Response.json(await chat(thread, messages));
      }
      default:
        return new Response("Not found", { status: 404 });
    }
  },
};
