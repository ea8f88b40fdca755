import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";

import { NotFoundError, UnauthenticatedError } from "visto";
import { Child } from "visto-harness";

import { Clinic, NORTH_STAFF, TEN_MESSAGES } from "./clinic.ts";

const ASKED = "I have asked our staff, and will write when they answer.";
let counter = 0;

/** Three conversations, each with a request that is to get one of the three outcomes. */
async function askThrice(clinic: Clinic) {
  const [approved, rejected, expired] = [++counter, ++counter, ++counter];
  const ask = (n: number, deadline?: number) => clinic.write(`chat-${n}`, `Please cancel A-${n}`, deadline);
  assert.deepEqual([await ask(approved), await ask(rejected)], [ASKED, ASKED]);
  return {
    threads: [`chat-${approved}`, `chat-${rejected}`],
    /** `stall` runs before the decisions, to keep the resumer from acting on them. */
    async decide(stall = () => {}) {
      await ask(expired, 3);
      stall();
      const staff = await clinic.staff(NORTH_STAFF);
      await staff.decide(await clinic.request(`chat-${rejected}`), "reject");
      await staff.decide(await clinic.request(`chat-${approved}`), "approve");
      await clinic.agent.wait((await clinic.request(`chat-${expired}`)).id);
    },
    async assertEachBranchRanOnce() {
      for (const [n, state, text] of [
        [approved, "sent", `Your appointment A-${approved} is cancelled.`],
        [rejected, "rejected", "Our staff could not cancel it. Please call us."],
        [expired, "expired", "Nobody answered in time, so your appointment stands."],
      ] as const) {
        const thread = `chat-${n}`;
        const request = await clinic.continued(thread);
        assert.equal(request.state, state);
        assert.equal(clinic.records.cancellations(`A-${n}`), state === "sent" ? 1 : 0);
        assert.deepEqual(clinic.records.said(thread), [text]);
        const events = (await clinic.agent.events(request.id)).filter(({ type }) => type === "continued");
        assert.deepEqual(
          events.map(({ messages }) => messages),
          [[text]],
        );
        assert.equal(await clinic.write(thread, "When are you open?"), "We are open from 8 to 18.");
        assert.equal((await clinic.transcript(thread)).filter((line) => line === text).length, 1);
      }
    },
  };
}

describe("the clinic", { concurrency: true }, () => {
  for (const separate of [false, true]) {
    describe(
      separate ? "bot and resumer in two processes" : "bot and resumer in one process",
      { concurrency: false },
      () => {
        let clinic: Clinic;
        let resumer: Child;
        const startResumer = async () =>
          (resumer = await (separate ? clinic.startBot("resume") : clinic.startBot("chat", "resume")));
        before(async () => {
          clinic = await Clinic.open();
          if (separate) await clinic.startBot("chat");
          await startResumer();
        });
        after(() => clinic.close());

        test("ten more messages get their normal replies, and then each outcome takes its branch once", async () => {
          const scene = await askThrice(clinic);
          for (const thread of scene.threads) {
            for (const text of TEN_MESSAGES) {
              const normal =
                text === "When are you open?"
                  ? "We are open from 8 to 18."
                  : `You wrote "${text}". How else can I help?`;
              assert.equal(await clinic.write(thread, text), normal);
            }
            assert.equal((await clinic.request(thread)).state, "pending");
          }
          await scene.decide();
          await scene.assertEachBranchRanOnce();
          assert.equal(await clinic.write(`chat-${counter}`, `Please cancel A-${counter}`), ASKED, "after the expiry");
        });

        test("the bot is killed between decision and resumption", async () => {
          const scene = await askThrice(clinic);
          await scene.decide(() => resumer.freeze());
          await resumer.kill();
          assert.deepEqual(
            scene.threads.flatMap((thread) => clinic.records.said(thread)),
            [],
          );
          await startResumer();
          await scene.assertEachBranchRanOnce();
        });

        test("the gate is killed between decision and resumption", async () => {
          const scene = await askThrice(clinic);
          await scene.decide(() => resumer.freeze());
          await clinic.gate.kill();
          assert.deepEqual(
            scene.threads.flatMap((thread) => clinic.records.said(thread)),
            [],
          );
          resumer.thaw();
          await clinic.gate.start();
          await scene.assertEachBranchRanOnce();
        });

        test("no message is lost when the patient writes as the approval arrives", async () => {
          const n = ++counter;
          const thread = `chat-${n}`;
          await clinic.write(thread, `Please cancel A-${n}`);
          const [staff, request] = [await clinic.staff(NORTH_STAFF), await clinic.request(thread)];
          await Promise.all([
            staff.decide(request, "approve"),
            ...TEN_MESSAGES.map((text) => clinic.write(thread, text)),
          ]);
          await clinic.continued(thread);
          assert.equal((await clinic.transcript(thread)).length, 2 + 20 + 1);
        });

        test("asking again in other words cancels once, and the patient gets the comment", async () => {
          const n = ++counter;
          const [thread, agreed, declined] = [`chat-${n}`, `mail-${n}`, `phone-${n}`];
          for (const each of [thread, agreed, declined]) await clinic.write(each, `Please cancel A-${n}`);
          await clinic.write(thread, `Cancel a-${n} because I am ill`);
          const { items } = await clinic.agent.list({ thread });
          assert.deepEqual(
            items.map(({ content }) => content.reason),
            ["I am ill"],
          );
          const [staff, already] = [await clinic.staff(NORTH_STAFF), "Your appointment is already cancelled."];
          for (const [each, verdict, said] of [
            [thread, "approve", `Your appointment A-${n} is cancelled. Get well soon.`],
            [agreed, "approve", `Your appointment A-${n} is cancelled. Get well soon.`],
            [declined, "reject", already],
          ] as const) {
            await staff.decide(await clinic.request(each), verdict, { comment: "Get well soon." });
            await clinic.continued(each);
            assert.deepEqual(clinic.records.said(each), [said]);
          }
          assert.equal(await clinic.write(thread, `Cancel A-${n} because I forgot`), already);
          assert.equal(clinic.records.cancellations(`A-${n}`), 1);
        });

        test("staff of another clinic, staff without the permission and a back end are refused", async () => {
          const n = ++counter;
          const thread = `chat-${n}`;
          await clinic.write(thread, `Please cancel A-${n}`);
          const request = await clinic.request(thread);
          for (const grants of [
            ["appointments.review@clinic/south", "appointments.cancel@clinic/south"],
            ["appointments.review@clinic/northwest", "appointments.cancel@clinic/northwest"],
            ["appointments.review@clinic/north"],
            ["appointments.cancel@clinic/north"],
          ]) {
            await assert.rejects((await clinic.staff(grants)).decide(request, "approve"), NotFoundError);
          }
          await assert.rejects(
            (await clinic.staff(NORTH_STAFF, "service_role")).decide(request, "approve"),
            UnauthenticatedError,
          );
          assert.equal((await clinic.request(thread)).state, "pending");
        });

        test("the resumer stops cleanly", async () => {
          assert.equal(await resumer.kill("SIGTERM"), 0);
        });
      },
    );
  }

  test("the demo runs", async () => {
    const output = await new Child(process.execPath, [join(import.meta.dirname, "demo.ts")]).succeeds();
    assert.match(
      output,
      /still pending.*NotFoundError.*A-1 is cancelled.*of A-1: 1\n.*could not cancel.*Nobody answered in time/s,
    );
  });
});
