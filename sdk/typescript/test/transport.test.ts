import assert from "node:assert/strict";
import { test } from "node:test";

import { InvalidError, RateLimitedError, UnavailableError, Visto } from "visto";

import { serve } from "./support.ts";

const proposal = { action: "refund", content: { amount: 1 } };
const problem = (code: string) => JSON.stringify({ code, detail: code });

test("a cut, a half answer and a proxy's error are retried with the same bytes and a fresh token", async (t) => {
  const seen: string[][] = [];
  const url = await serve(t, (request, body, response) => {
    seen.push([String(body), String(request.headers.authorization)]);
    if (seen.length === 1) response.destroy();
    else if (seen.length === 2) response.writeHead(200, { "content-length": 99 }).write("{", () => response.destroy());
    else if (seen.length === 3) response.writeHead(502).end("<html>");
    else response.end('{"id":"req_1"}');
  });
  assert.equal((await new Visto({ url, token: () => `t${seen.length}` }).propose(proposal)).id, "req_1");
  assert.deepEqual(
    seen,
    [0, 1, 2, 3].map((n) => [JSON.stringify(proposal), `Bearer t${n}`]),
  );
});

test("Retry-After is honoured, and a long one is left to the caller", async (t) => {
  const times: number[] = [];
  const url = await serve(t, (_request, _body, response) => {
    times.push(performance.now());
    response.writeHead(429, { "retry-after": times.length === 1 ? "1" : "3600" }).end(problem("rate_limited"));
  });
  await assert.rejects(new Visto({ url, token: "t" }).propose(proposal), RateLimitedError);
  assert.equal(times.length, 2);
  assert.ok(times[1]! - times[0]! > 900);
});

test("retries end, and a refusal is not retried", async (t) => {
  for (const [status, code, kind, expected] of [
    [503, "unavailable", UnavailableError, 3],
    [422, "invalid", InvalidError, 1],
  ] as const) {
    let calls = 0;
    const url = await serve(t, (_request, _body, response) => (calls++, response.writeHead(status).end(problem(code))));
    await assert.rejects(new Visto({ url, token: "t", retries: 2 }).propose(proposal), kind);
    assert.equal(calls, expected);
  }
});

test("a redirect is not followed", async (t) => {
  const paths: unknown[] = [];
  const url = await serve(
    t,
    (request, _body, response) => (paths.push(request.url), response.writeHead(307, { location: "/other" }).end()),
  );
  await assert.rejects(new Visto({ url, token: "t" }).propose(proposal), { code: "unexpected", status: 307 });
  assert.deepEqual(paths, ["/v1/requests"]);
});

test("a silent server times out, and the caller's abort is its own error", async (t) => {
  const url = await serve(t, () => {});
  await assert.rejects(new Visto({ url, token: "t", timeout: 1, retries: 0 }).get("req_1"), UnavailableError);
  await assert.rejects(new Visto({ url, token: "t" }).get("req_1", { signal: AbortSignal.timeout(50) }), {
    name: "TimeoutError",
  });
});

test("an id stays one path segment, under the URL's own prefix", async (t) => {
  const paths: unknown[] = [];
  const url = await serve(t, (request, _body, response) => (paths.push(request.url), response.end("{}")));
  const visto = new Visto({ url: `${url}/gate/`, token: "t" });
  await visto.get("../actions?x#y");
  await assert.rejects(visto.withdraw(".."), /not an id/);
  assert.deepEqual(paths, ["/gate/v1/requests/..%2Factions%3Fx%23y"]);
});

test("a wrong set-up is named, and the token is not", async (t) => {
  const url = await serve(t, (_request, _body, response) => response.end("<html>"));
  assert.throws(() => new Visto({ url: "visto.example.com", token: "t" }), /`url`/);
  assert.throws(() => new Visto({ url, token: "" }), /VISTO_TOKEN/);
  assert.throws(() => new Visto({ url, token: "t", retries: -1 }), /`retries`/);
  await assert.rejects(
    new Visto({ url, token: "hidden\nvalue" }).actions(),
    (error) => /token/.test(String(error)) && !/hidden/.test(String(error)),
  );
  await assert.rejects(new Visto({ url, token: "t" }).actions(), /not JSON/);
});
