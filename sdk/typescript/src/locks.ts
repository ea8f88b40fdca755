/** Locks that keep a thread's turns apart across processes. The system frees them when their holder dies. */

import { createHash } from "node:crypto";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";

import type { ThreadLock } from "./thread-lock.js";
import { pause } from "./time.js";

const POLL_SECONDS = 0.025;
const SQLITE_BUSY = 5;

/** For processes on one machine. Keeps one empty file for each thread in `directory`, which must be on a local disk. */
export function fileLock(directory: string): ThreadLock {
  mkdirSync(directory, { recursive: true });
  return async (thread, run, signal) => {
    // Node has no flock, but SQLite takes the same kind of lock on every platform.
    const file = new DatabaseSync(join(directory, `${hash(thread).toString("hex")}.lock`));
    try {
      await poll(() => tryLock(file), signal);
      return await run();
    } finally {
      file.close();
    }
  };
}

/** The part of a `pg.Pool` that the lock uses. */
export interface Pool {
  connect(): Promise<{
    query(text: string, values?: unknown[]): Promise<{ rowCount: number | null }>;
    on(event: "error", listener: () => void): unknown;
    off(event: "error", listener: () => void): unknown;
    release(destroy?: boolean): void;
  }>;
}

/**
 * For processes on many machines, by a PostgreSQL advisory lock. Each running turn holds a connection, so give it a
 * pool of its own: one shared with the checkpointer could run dry and deadlock.
 */
export function postgresLock(pool: Pool): ThreadLock {
  return async (thread, run, signal) => {
    const client = await pool.connect();
    // Unheard, the error of a dropped connection would end the process.
    client.on("error", ignore);
    try {
      // Held by a transaction and not by the session, so that it also works through a transaction pooler.
      await client.query("BEGIN");
      await client.query("SET LOCAL idle_in_transaction_session_timeout = 0");
      const key = String(hash(thread).readBigInt64BE());
      await poll(
        async () => (await client.query("SELECT 1 WHERE pg_try_advisory_xact_lock($1)", [key])).rowCount === 1,
        signal,
      );
      return await run();
    } finally {
      const isBroken = await client.query("ROLLBACK").then(
        () => false,
        () => true,
      );
      client.release(isBroken);
      client.off("error", ignore);
    }
  };
}

async function poll(take: () => boolean | Promise<boolean>, signal: AbortSignal | undefined): Promise<void> {
  while (!(await take())) {
    await pause(POLL_SECONDS, signal);
    signal?.throwIfAborted();
  }
}

function ignore(): void {}

function hash(thread: string): Buffer {
  return createHash("sha256").update(`visto/${thread}`).digest();
}

function tryLock(file: DatabaseSync): boolean {
  try {
    file.exec("BEGIN IMMEDIATE");
    return true;
  } catch (error) {
    if ((error as { errcode?: number }).errcode === SQLITE_BUSY) return false;
    throw error;
  }
}
