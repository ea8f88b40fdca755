import type { BaseCheckpointSaver, LangGraphRunnableConfig } from "@langchain/langgraph";

import type { Visto } from "../client.js";
import { checkRange } from "../settings.js";
import type { ThreadLock } from "../thread-lock.js";
import type { Completion, Continuation } from "../types.js";
import { work, type WorkOptions } from "../worker.js";
import { Resumption, type Setup } from "./resumption.js";
import { ApprovalAnnotation } from "./state.js";
import { type Graph, Thread } from "./thread.js";

/** After this long, a busy thread gives its place in the worker to another. */
const LOCK_SECONDS = 30;

export interface ResumerOptions {
  /** Delivers one message that the bot says on resuming. After a crash it may come again, with the same `id`. */
  say: (thread: string, text: string, id: string) => unknown;
  /** Must hold across every process that runs the graph: `processLock()`, or one from `visto/locks`. */
  lock: ThreadLock;
  /** Seconds that a branch may take, which is also the lease of its claim. Default: 300. */
  timeout?: number;
  /** Passed to each branch's run, for `context`, callbacks and the like. */
  config?: LangGraphRunnableConfig | ((continuation: Continuation) => LangGraphRunnableConfig);
}

/** Enters threads at the branch for each outcome, between their ordinary turns. */
export class Resumer<G extends Graph> {
  readonly #graph: G;
  readonly #saver: BaseCheckpointSaver;
  readonly #lock: ThreadLock;
  readonly #setup: Setup;

  constructor(visto: Visto, graph: G, { say, lock, timeout = 300, config = {} }: ResumerOptions) {
    if (typeof graph.checkpointer !== "object")
      throw new TypeError("Compile the graph with a checkpointer, so that its threads can be entered later.");
    const absent = Object.keys(ApprovalAnnotation.spec).filter((key) => !(key in graph.channels));
    if (absent.length > 0)
      throw new TypeError(`The graph's state lacks ${absent.join(", ")}. Spread ApprovalAnnotation.spec into it.`);
    if (typeof say !== "function") throw new TypeError("Pass `say`, to deliver what the bot says on resuming.");
    if (typeof lock !== "function") throw new TypeError("Pass `lock`, to keep branches and ordinary turns apart.");
    this.#graph = graph;
    this.#saver = graph.checkpointer;
    this.#lock = lock;
    this.#setup = { visto, say, timeout: checkRange("timeout", timeout, 1, 86_400), config };
  }

  /** An ordinary turn: `graph.invoke` under the thread's lock. */
  turn(
    thread: string,
    input: Parameters<G["invoke"]>[0],
    config: LangGraphRunnableConfig = {},
  ): ReturnType<G["invoke"]> {
    const configurable = { ...config.configurable, thread_id: thread };
    return this.exclusive(thread, () => this.#graph.invoke(input, { ...config, configurable })) as ReturnType<
      G["invoke"]
    >;
  }

  /** Holds the thread's lock around anything else that writes to it, such as a streamed turn. Not re-entrant. */
  exclusive<T>(thread: string, run: () => Promise<T>): Promise<T> {
    return this.#lock(thread, run);
  }

  /** Resumes threads until `signal` aborts. */
  run(options?: WorkOptions): Promise<void> {
    return work(this.#setup.visto, (continuation, lease) => this.handle(continuation, lease), options);
  }

  /** Takes one continuation, for a worker of your own. Safe to call again with the same one. */
  async handle(continuation: Continuation, { signal }: { signal?: AbortSignal } = {}): Promise<Completion> {
    const { thread, enter_at } = continuation;
    if (thread === null || enter_at === null) return { result: "no_branch" };
    const node = Object.hasOwn(this.#graph.nodes, enter_at) && !enter_at.startsWith("__") ? enter_at : undefined;
    const resumption = new Resumption(this.#setup, new Thread(this.#graph, this.#saver, thread), continuation, signal);
    return this.#lock(thread, () => resumption.run(node), AbortSignal.timeout(LOCK_SECONDS * 1000));
  }
}
