/** Stands in for the clinic's own systems: its calendar and its messaging service. */

import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";

export class Records {
  readonly #db: DatabaseSync;

  constructor(directory: string) {
    this.#db = new DatabaseSync(join(directory, "clinic.db"), { timeout: 30_000 });
    this.#db.exec(`
      CREATE TABLE IF NOT EXISTS cancellations (appointment TEXT NOT NULL, idempotency_key TEXT NOT NULL);
      CREATE TABLE IF NOT EXISTS outbound (id TEXT PRIMARY KEY, thread TEXT NOT NULL, text TEXT NOT NULL);
    `);
  }

  /** Does nothing if another request has cancelled it. A second run of the same request would show. */
  cancel(appointment: string, idempotencyKey: string): void {
    const byAnother = "SELECT 1 FROM cancellations WHERE appointment = :appointment AND idempotency_key != :key";
    this.#db
      .prepare(`INSERT INTO cancellations SELECT :appointment, :key WHERE NOT EXISTS (${byAnother})`)
      .run({ appointment, key: idempotencyKey });
  }

  cancellations(appointment: string): number {
    return this.#db.prepare("SELECT 1 FROM cancellations WHERE appointment = ?").all(appointment).length;
  }

  say(thread: string, text: string, id: string): void {
    this.#db.prepare("INSERT OR IGNORE INTO outbound VALUES (?, ?, ?)").run(id, thread, text);
  }

  said(thread: string): string[] {
    return this.#db
      .prepare("SELECT text FROM outbound WHERE thread = ? ORDER BY rowid")
      .all(thread)
      .map((row) => String(row.text));
  }
}
