/** HTTP with retries. The gate recognises the exact repeat of any write, so every call may be retried as it was. */

import { errorFor, isTransient, UnavailableError, VistoError } from "./errors.js";
import { parseJson, stringifyJson } from "./json.js";
import { checkRange, setting } from "./settings.js";
import { backOff, pause } from "./time.js";

export interface ClientOptions {
  /** Default: `VISTO_URL`. */
  url?: string;
  /** An agent's key or a person's token, or a function that gives the current one. Default: `VISTO_TOKEN`. */
  token?: string | (() => string | Promise<string>);
  /** How often to repeat a call that met no connection, a 429 or a 503. Default: 5. */
  retries?: number;
  /** Seconds for one attempt, on top of any wait that it asks for. Default: 30. */
  timeout?: number;
  fetch?: typeof fetch;
}

export interface Call {
  path: string;
  query?: object;
  /** By default a POST if there is `json` or a `file`, and otherwise a GET. */
  method?: "POST" | "PUT" | "DELETE";
  json?: unknown;
  file?: Blob;
  /** Seconds for which the gate may hold back its answer. */
  wait?: number;
  /** The gate would not recognise its repeat, so it is not retried. */
  once?: boolean;
  signal?: AbortSignal;
}

/** A longer `Retry-After` is the caller's to deal with. */
const MAX_RETRY_AFTER_SECONDS = 60;

export class Transport {
  readonly #url: string;
  readonly #token: () => string | Promise<string>;
  readonly #retries: number;
  readonly #timeout: number;
  readonly #fetch: typeof fetch;

  constructor({ url, token, retries = 5, timeout = 30, fetch: custom }: ClientOptions) {
    this.#url = setting(url, "url", "VISTO_URL").replace(/\/+$/, "");
    if (!/^https?:\/\/[^?#@]+$/i.test(this.#url) || !URL.canParse(this.#url)) {
      throw new TypeError("`url` must look like https://visto.example.com, with no credentials or query.");
    }
    const given = typeof token === "function" ? token : setting(token, "token", "VISTO_TOKEN");
    this.#token = typeof given === "function" ? given : () => given;
    this.#retries = checkRange("retries", retries, 0, 1000);
    this.#timeout = checkRange("timeout", timeout, 1, 86_400);
    this.#fetch = custom ?? ((input, init) => fetch(input, init));
  }

  async json<T>(call: Call): Promise<T> {
    const text = await this.send(call, (response) => response.text());
    try {
      return parseJson(text) as T;
    } catch (cause) {
      if (!(cause instanceof SyntaxError)) throw cause;
      throw new VistoError(
        { code: "unexpected", detail: `The answer is not JSON. Is ${this.#url} the gate?` },
        { cause },
      );
    }
  }

  /** `read` is part of the attempt, so an answer that is cut short is retried too. */
  async send<T>(call: Call, read: (response: Response) => Promise<T>): Promise<T> {
    const query = Object.entries(call.query ?? {}).filter(([, value]) => value !== undefined && value !== null);
    const url = this.#url + call.path + (query.length > 0 ? `?${new URLSearchParams(query)}` : "");
    const body = call.file ?? (call.json === undefined ? undefined : stringifyJson(call.json));

    for (let failures = 1; ; failures++) {
      call.signal?.throwIfAborted();
      const headers = await this.#headers(call);
      const timeout = AbortSignal.timeout((this.#timeout + (call.wait ?? 0)) * 1000);
      const signal = call.signal ? AbortSignal.any([call.signal, timeout]) : timeout;
      let error: VistoError;
      let retryAfter = 0;
      try {
        const response = await this.#fetch(url, {
          method: call.method ?? (body === undefined ? "GET" : "POST"),
          headers,
          body,
          signal,
          redirect: "manual",
        });
        // A change that waits for a second administrator is accepted, and is not done.
        const isProblem = response.headers.get("content-type") === "application/problem+json";
        if (response.ok && !isProblem) return await read(response);
        error = errorFor(response.status, await response.text());
        retryAfter = Number(response.headers.get("retry-after")) || 0;
      } catch (cause) {
        call.signal?.throwIfAborted();
        error = new UnavailableError(
          { code: "unavailable", detail: `No answer from the gate at ${this.#url}.` },
          { cause },
        );
      }
      if (!isTransient(error) || call.once || failures > this.#retries || retryAfter > MAX_RETRY_AFTER_SECONDS)
        throw error;
      await pause(Math.max(backOff(failures), retryAfter), call.signal);
    }
  }

  async #headers({ json, file }: Call): Promise<Record<string, string>> {
    const token = await this.#token();
    // Checked here because the error that fetch would give quotes the secret.
    if (typeof token !== "string" || !/^[!-~]+$/.test(token))
      throw new TypeError("The token is empty, or holds a space or a line break.");
    const type = file ? file.type || "application/octet-stream" : json === undefined ? undefined : "application/json";
    return { authorization: `Bearer ${token}`, ...(type && { "content-type": type }) };
  }
}

/** An id as one path segment, so that an id made up by a model cannot reach another route. */
export function segment(id: string): string {
  if (typeof id !== "string" || /^\.{0,2}$/.test(id)) throw new TypeError(`${JSON.stringify(id)} is not an id.`);
  return encodeURIComponent(id);
}
