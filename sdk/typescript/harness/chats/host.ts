/** Serves the `fetch` of the module that its argument names. */

import { serve } from "../../src/chat/server.ts";

const app = (await import(process.argv[2] ?? "")) as { default: { fetch(request: Request): Promise<Response> } };
await serve(app.default.fetch, Number(process.env.PORT), "127.0.0.1");
console.log("Listening");
