import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import { setTimeout } from "node:timers/promises";

import { Pool } from "pg";
import { processLock } from "visto/langgraph";
import { fileLock, postgresLock } from "visto/locks";
import { Child, scratch, startPostgres } from "visto-harness";

const [postgres, directory] = [await startPostgres(), scratch()];
const pool = new Pool({ connectionString: postgres.url });
after(() => pool.end().then(() => postgres.child.kill("SIGTERM")));
const never = () => assert.fail("It got a lock that was held.");

for (const [name, lock, place] of [
  ["processLock", processLock(), undefined],
  ["fileLock", fileLock(directory), directory],
  ["postgresLock", postgresLock(pool), postgres.url],
] as const) {
  test(`${name} lets one holder in at a time, also after errors`, async () => {
    let count = 0;
    const increment = async () => {
      const before = count;
      await setTimeout(5);
      count = before + 1;
      throw new Error("broken");
    };
    await Promise.allSettled(Array.from({ length: 15 }, () => lock("../any/name", increment)));
    assert.equal(count, 15);
  });

  test(`${name} stays held when a waiter gives up`, async () => {
    await lock("t", async () => {
      for (let waiter = 0; waiter < 2; waiter++)
        await assert.rejects(lock("t", never, AbortSignal.timeout(100)), { name: "TimeoutError" });
      assert.equal(await lock("another", async () => "free"), "free");
    });
  });

  if (place) {
    test(`${name} holds across processes until its holder is killed`, async (t) => {
      const holder = new Child(process.execPath, [join(import.meta.dirname, "fixtures/lock-holder.ts"), place]);
      t.after(() => holder.kill());
      await holder.prints("held");
      await assert.rejects(lock("t", never, AbortSignal.timeout(300)), { name: "TimeoutError" });
      await holder.kill();
      assert.equal(await lock("t", async () => "free"), "free");
    });
  }
}
