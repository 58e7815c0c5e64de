import { UsageError } from "../core/errors.ts";
import { show } from "../core/shapes.ts";

/** Refuses unknown keys, since a misspelt option would otherwise be ignored unseen. */
export function checkOptions<T extends object>(options: T | undefined, known: readonly string[], call: string): T {
  if (options === undefined) return {} as T;
  if (typeof options !== "object" || options === null || Array.isArray(options)) {
    throw new UsageError(
      "bad-option",
      `The options of ${call} are ${show(options)}. Pass an object with some of: ${known.join(", ")}.`,
    );
  }
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown === undefined) return options;
  throw new UsageError("bad-option", `${call} has no option ${show(unknown)}. Its options are: ${known.join(", ")}.`);
}

export function checkInteger(value: unknown, min: number, max: number, what: string): number {
  if (typeof value === "number" && Number.isInteger(value) && value >= min && value <= max) return value;
  throw new UsageError("bad-value", `${what} is ${show(value)}. It must be a whole number from ${min} to ${max}.`);
}
