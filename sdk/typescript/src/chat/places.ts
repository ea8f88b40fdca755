/** Where a message goes. An agent's word alone never puts one anywhere. */

import type { Notice } from "./format.js";
import type { Service } from "./service.js";

export interface Place {
  service: Service;
  thread: string;
}

export class Places {
  readonly services: Map<string, Service>;
  readonly #usual: string | undefined;
  readonly #allowed: Set<string>;

  constructor(services: Service[], usual: string | undefined, others: string[]) {
    this.services = new Map(services.map((service) => [service.adapter.name, service]));
    this.#usual = usual;
    this.#allowed = new Set(usual ? [usual, ...others] : others);
    for (const id of this.#allowed) {
      if (this.find(id)) continue;
      const names = [...this.services.keys()].join(", ");
      throw new TypeError(`"${id}" is not the Chat SDK's id of a channel or a thread on one of: ${names}.`);
    }
  }

  find(thread: string): Place | undefined {
    const service = this.#serviceOf(thread);
    return service?.threadPattern.test(thread) ? { service, thread } : undefined;
  }

  /** Gives nothing if it would go to the usual place, and there is none. */
  async choose({ account, posted, thread }: Notice): Promise<Place | undefined> {
    if (account) {
      const service = this.#serviceOf(account);
      return service && { service, thread: await service.privateThread(account.slice(account.indexOf(":") + 1)) };
    }
    const earlier = posted?.split(" ")[0];
    return this.#ifAllowed(earlier ?? thread) ?? this.#ifAllowed(this.#usual);
  }

  #ifAllowed(thread: string | null | undefined): Place | undefined {
    const place = this.find(thread ?? "");
    if (!place || this.#allowed.has(place.thread)) return place;
    try {
      return this.#allowed.has(place.service.adapter.channelIdFromThreadId(place.thread)) ? place : undefined;
    } catch {
      return undefined;
    }
  }

  /** The ids of threads and of accounts both start with their adapter's name. */
  #serviceOf(id: string): Service | undefined {
    return this.services.get(id.split(":")[0] ?? "");
  }
}
