/** The given value, or else the environment's where there is one. */
export function setting(given: string | undefined, option: string, variable: string): string {
  const value = given ?? (typeof process === "undefined" ? undefined : process.env[variable]);
  if (!value) throw new TypeError(`Pass \`${option}\`, or set ${variable}.`);
  return value;
}

export function checkRange(name: string, value: number, min: number, max: number): number {
  if (Number.isInteger(value) && value >= min && value <= max) return value;
  throw new RangeError(`\`${name}\` must be a whole number from ${min} to ${max}, not ${value}.`);
}
