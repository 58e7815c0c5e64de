// Finds 32-bit integers that have wrapped and then reach a use where JavaScript's exact value would have counted.
import type { KernelError } from "../../core/errors.ts";
import { type Site, writtenText } from "../../core/source.ts";
import type { Machine, Step } from "../machine.ts";
import type { Register } from "../registers.ts";

/** `use` completes "It reaches ...". */
export function overflowError(
  machine: Machine,
  register: Register,
  thread: number,
  use: string,
  site: Site,
): KernelError {
  const origin = register.origins[thread] ?? site;
  const value = register.values[thread];
  const exact = value + register.excess[thread];
  return machine.error("integer-overflow", `integer overflow in ${machine.threadName(thread)}.`, [
    `${writtenText(origin)} does not fit in ${register.type}:`,
    origin,
    `So ${value} reaches ${use}, where JavaScript would have ${exact}, in ${writtenText(site)}:`,
    site,
    "Compute in a float or a bigint if you need the whole value, or write | 0 or >>> 0 if you mean it to wrap.",
  ]);
}

/** The steps that refuse an overflowed value in any of the registers. */
export function overflowChecks(machine: Machine, registers: readonly Register[], use: string, site: Site): Step[] {
  const check =
    (register: Register): Step =>
    ({ ids, count }) => {
      const { excess } = register;
      for (let n = 0; n < count; n++) {
        if (excess[ids[n]] !== 0) throw overflowError(machine, register, ids[n], use, site);
      }
    };
  return registers.filter(({ tracked }) => tracked).map(check);
}

/** As `overflowChecks`, but lets a negative number in a `u32` pass if the answer is JavaScript's: `u - v === 0`. */
export function equalityChecks(machine: Machine, a: Register, b: Register, site: Site): Step[] {
  if (!a.tracked && !b.tracked) return [];
  const exact = (register: Register, thread: number): number => register.values[thread] + register.excess[thread];
  const check: Step = ({ ids, count }) => {
    for (let n = 0; n < count; n++) {
      const thread = ids[n];
      if (a.excess[thread] === 0 && b.excess[thread] === 0) continue;
      const agrees = (a.values[thread] === b.values[thread]) === (exact(a, thread) === exact(b, thread));
      for (const register of [a, b]) {
        const excess = register.excess[thread];
        const isNegative = register.type === "u32" && excess === -(2 ** 32);
        if (excess !== 0 && !(agrees && isNegative))
          throw overflowError(machine, register, thread, "a comparison", site);
      }
    }
  };
  return [check];
}
