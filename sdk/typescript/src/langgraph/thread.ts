/**
 * Runs a branch on a copy of a thread, and saves its changes in one write.
 *
 * `Command({ goto })` on the thread itself is not safe. The branch would share a step with a paused node, so it would
 * stop after its first node, and that node would run again with the next `goto`. A branch that crashed would stay
 * behind as a task, for anything that resumes the thread to run a second time.
 */

import {
  type BaseCheckpointSaver,
  Command,
  emptyCheckpoint,
  type LangGraphRunnableConfig,
  MemorySaver,
  type StateSnapshot,
} from "@langchain/langgraph";

export type Values = Record<string, unknown>;

/** A compiled `StateGraph`. */
export interface Graph {
  nodes: object;
  channels: object;
  checkpointer?: BaseCheckpointSaver | boolean;
  withConfig(config: object): Graph;
  invoke(input: never, config: object): Promise<unknown>;
  getState(config: object): Promise<StateSnapshot>;
}

const COPIED_VERSION = 1;

export class Thread {
  readonly id: string;
  readonly #graph: Graph;
  readonly #saver: BaseCheckpointSaver;
  readonly #config: { configurable: { thread_id: string; checkpoint_ns: string } };

  constructor(graph: Graph, saver: BaseCheckpointSaver, id: string) {
    this.id = id;
    this.#graph = graph;
    this.#saver = saver;
    this.#config = { configurable: { thread_id: id, checkpoint_ns: "" } };
  }

  /** The saved state, without the writes of an unfinished step, which LangGraph applies when that step ends. */
  async values(): Promise<Values> {
    const head = await this.#saver.getTuple(this.#config);
    return head ? ((await this.#graph.getState(head.config)).values as Values) : {};
  }

  /** Runs from `node` to the end, over `values` and `marks`, and gives the keys that changed. Saves nothing. */
  async branch(node: string, values: Values, marks: Values, config: LangGraphRunnableConfig): Promise<Values> {
    const saver = new MemorySaver();
    const copy = Object.assign(this.#graph.withConfig({}), { checkpointer: saver });
    const channel_versions = Object.fromEntries(Object.keys(values).map((key) => [key, COPIED_VERSION]));
    await saver.put(
      this.#config,
      { ...emptyCheckpoint(), channel_values: values, channel_versions },
      { source: "update", step: 0, parents: {} },
    );

    const configurable = { ...config.configurable, thread_id: this.id };
    await copy.invoke(new Command({ goto: node, update: marks }) as never, { ...config, configurable });

    const after = await copy.getState(this.#config);
    if (after.tasks.length > 0)
      throw new Error(
        `The branch at \`${node}\` paused. It cannot interrupt: ask in a message, and take the answer in the next turn.`,
      );
    const versions = (await saver.get(this.#config))?.channel_versions ?? {};
    return Object.fromEntries(
      Object.entries(after.values as Values).filter(([key]) => !(key in marks) && versions[key] !== COPIED_VERSION),
    );
  }

  /** Sets keys of the state, past their reducers, and leaves any paused task exactly as it is. */
  async save(values: Values): Promise<void> {
    const head = await this.#saver.getTuple(this.#config);
    const base = head?.checkpoint ?? emptyCheckpoint();
    const latest = Object.values(base.channel_versions).reduce<string | number | undefined>(
      (a, b) => (a === undefined || b > a ? b : a),
      undefined,
    );
    const version = this.#saver.getNextVersion(latest as number | undefined);
    const versions = Object.fromEntries(Object.keys(values).map((key) => [key, version]));
    const checkpoint = {
      ...base,
      channel_values: { ...base.channel_values, ...values },
      channel_versions: { ...base.channel_versions, ...versions },
    };

    const { id, ts } = emptyCheckpoint();
    // Tasks, their interrupts and their subgraphs are named after the checkpoint's id, so a paused one keeps it. So does
    // one from a clock ahead of ours: the greatest id counts as the latest.
    if (head?.metadata && (id <= base.id || (await this.#graph.getState(head.config)).tasks.length > 0)) {
      await this.#saver.put(head.parentConfig ?? this.#config, checkpoint, head.metadata, versions);
    } else {
      const metadata = {
        ...head?.metadata,
        source: "update" as const,
        step: (head?.metadata?.step ?? -1) + 1,
        parents: {},
      };
      await this.#saver.put(head?.config ?? this.#config, { ...checkpoint, id, ts }, metadata, versions);
    }
  }
}
