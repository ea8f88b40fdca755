/** JSON in which numbers keep their digits, because a decision covers `10.10` and not `10.1`. */

// Source text access is in every supported runtime, but not yet in TypeScript's library.
const native = JSON as unknown as {
  parse(text: string, reviver: (key: string, value: unknown, context?: { source?: string }) => unknown): unknown;
  rawJSON(text: string): unknown;
};

/** A JSON number that a JavaScript `number` would change, such as `10.10` or `9007199254740993`. */
export class ExactNumber {
  readonly digits: string;

  constructor(digits: string) {
    if (!/^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/.test(digits)) {
      throw new TypeError(`${JSON.stringify(digits)} is not a JSON number. Write it like "89.10".`);
    }
    this.digits = digits;
  }

  toString(): string {
    return this.digits;
  }

  toJSON(): unknown {
    return native.rawJSON(this.digits);
  }

  // These two let it cross the boundary of a Workflow step.
  static [Symbol.for("workflow-serialize")](number: ExactNumber): string {
    return number.digits;
  }

  static [Symbol.for("workflow-deserialize")](digits: string): ExactNumber {
    return new ExactNumber(digits);
  }
}

export type Json =
  | null
  | boolean
  | number
  | bigint
  | ExactNumber
  | string
  | Json[]
  | { [key: string]: Json | undefined };

/** Like `JSON.parse`, but a number that would print differently becomes an {@link ExactNumber}. */
export function parseJson(text: string): unknown {
  return native.parse(text, (_key, value, context) => {
    if (typeof value !== "number") return value;
    if (context?.source === undefined)
      throw new TypeError("This runtime cannot keep a number's digits. Use Node 22 or later.");
    const isExact = String(value) === context.source && !isRounded(value);
    return isExact ? value : new ExactNumber(context.source);
  });
}

/** Like `JSON.stringify`, but writes a `bigint`, and refuses a `number` whose digits are already lost. */
export function stringifyJson(root: unknown): string {
  return JSON.stringify(root, (key, value: unknown) => {
    if (typeof value === "bigint") return native.rawJSON(String(value));
    if (typeof value === "number" && !Number.isFinite(value))
      throw new TypeError(`\`${key}\` is ${value}, which JSON cannot hold.`);
    if (typeof value === "number" && isRounded(value)) {
      throw new TypeError(
        `\`${key}\` is too large for a JavaScript number to hold exactly. Pass a bigint or an ExactNumber.`,
      );
    }
    return value;
  });
}

function isRounded(value: number): boolean {
  return Math.abs(value) > Number.MAX_SAFE_INTEGER;
}
