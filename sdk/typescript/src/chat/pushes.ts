/** Posts and redraws what the gate pushes. The name of a posted message is its thread and its id. */

import type { StateAdapter } from "chat";

import { answerFor } from "./failures.js";
import type { Notice, Push, Receipt } from "./format.js";
import { layOut } from "./layout.js";
import type { Place, Places } from "./places.js";

/** The gate gives up on a message after three days. */
const REMEMBER_MS = 4 * 24 * 3_600_000;
const LOCK_MS = 60_000;
const ROOM_FOR_OUTCOME = 400;
/** States that are not worth a message of their own, where a card cannot be edited. */
const PASSING = new Set(["pending", "approved", "sending", "replaced"]);

export class Pushes {
  readonly #places: Places;
  readonly #state: StateAdapter;

  constructor(places: Places, state: StateAdapter) {
    this.#places = places;
    this.#state = state;
  }

  async answer({ type, data }: Push): Promise<Response> {
    try {
      if (type === "check") return Response.json(await this.#check());
      // The gate may have stopped waiting for an earlier try that is still under way.
      const lock = await this.#state.acquireLock(`visto:${type === "redraw" ? data.posted : data.id}`, LOCK_MS);
      if (!lock) return Response.json({ retry_in: 2 });
      try {
        return Response.json(await (type === "redraw" ? this.#redraw(data) : this.#post(data, type === "card")));
      } finally {
        await this.#state.releaseLock(lock);
      }
    } catch (error) {
      return answerFor(error);
    }
  }

  async #check(): Promise<Receipt> {
    const { services } = this.#places;
    await Promise.all([...services.values()].map((service) => service.prepare()));
    return { detail: `It speaks to ${[...services.keys()].join(", ")}.` };
  }

  async #post(notice: Notice, isCard: boolean): Promise<Receipt> {
    const earlier = await this.#state.get<Receipt>(`visto:posted:${notice.id}`);
    if (earlier) return earlier;
    const place = await this.#places.choose(notice);
    if (!place) throw Object.assign(new Error("The relay has no place for this. Give it one."), { code: "NOT_FOUND" });
    const { service, thread } = place;
    const held = await service.holdBack(thread, notice, isCard);
    if (held) return held;
    // A card is of use without it, and a check reports the failure.
    await service.prepare().catch(() => {});
    const { card, whole } = layOut(notice, service, isCard ? ROOM_FOR_OUTCOME : 0);
    const receipt = { posted: `${thread} ${await service.post(thread, card, notice.id)}`, whole };
    await this.#state.set(`visto:posted:${notice.id}`, receipt, REMEMBER_MS);
    if (isCard) await this.#remember(receipt.posted, notice);
    return receipt;
  }

  async #redraw(notice: Notice): Promise<Receipt> {
    const posted = notice.posted ?? "";
    const [thread = "", message = ""] = posted.split(" ");
    const [place, shown] = [this.#places.find(thread), await this.#state.get<Shown>(`visto:shown:${posted}`)];
    if (!place || (notice.version ?? 0) < (shown?.version ?? 0)) return {};
    if (!place.service.canEdit) {
      if (notice.state !== shown?.state) await this.#followUp(place, notice);
      await this.#remember(posted, notice);
      return {};
    }
    const { card, whole } = layOut(notice, place.service);
    await place.service.edit(thread, message, card);
    await this.#remember(posted, notice);
    return { whole };
  }

  /** Says how it ended. The card keeps its buttons, and the gate tells whoever presses one the truth. */
  async #followUp({ service, thread }: Place, notice: Notice): Promise<void> {
    const canBeUndone = notice.buttons.some(({ kind }) => kind === "undo");
    if (PASSING.has(notice.state ?? "") && !canBeUndone) return;
    const outcome = { ...notice, fields: [], facts: [], message: null };
    // Nobody is invited only to hear an outcome.
    if (await service.holdBack(thread, { ...outcome, buttons: [] }, true)) return;
    await service.post(thread, layOut(outcome, service).card, notice.id);
  }

  #remember(posted: string, { version, state }: Notice): Promise<void> {
    return this.#state.set<Shown>(`visto:shown:${posted}`, { version, state }, REMEMBER_MS);
  }
}

type Shown = Pick<Notice, "version" | "state">;
