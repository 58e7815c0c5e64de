// Sums of values that are known before a piece of code starts, and the conditions on them that let it run unchecked.
import type { Builder } from "../../../ir/builder.ts";
import type { Operand } from "../../../ir/nodes.ts";
import { numbering } from "../../../ir/passes/scoped-map.ts";
import { constant } from "../../../ir/types.ts";

/** `offset` plus multiples of `i64` values. Those stay within 2^33 of zero while all needs are met. */
export interface Form<Atom = Operand> {
  readonly terms: ReadonlyMap<Atom, number>;
  readonly offset: number;
}

/** `form + stride * step >= 0` at every step, unless `when` is false. */
export interface Need {
  readonly form: Form;
  readonly stride: number;
  readonly when?: Operand;
}

export const formOf = (value: Operand | number): Form =>
  typeof value === "number" || value.kind === "constant"
    ? { terms: new Map(), offset: Number(typeof value === "number" ? value : value.value) }
    : { terms: new Map([[value, 1]]), offset: 0 };

/** `a + factor * b` */
export function sum<Atom = Operand>(a: Form<Atom> | number, b: Form<Atom> | number, factor = 1): Form<Atom> {
  const [first, second] = [a, b].map((form) =>
    typeof form === "number" ? { terms: new Map<Atom, number>(), offset: form } : form,
  );
  const terms = new Map(first.terms);
  for (const [atom, count] of second.terms) {
    const total = (terms.get(atom) ?? 0) + factor * count;
    if (total === 0) terms.delete(atom);
    else terms.set(atom, total);
  }
  return { terms, offset: first.offset + factor * second.offset };
}

export const numberIn = ({ terms, offset }: Form): number | undefined => (terms.size === 0 ? offset : undefined);

/** Equal for forms that differ only in their offsets. */
export const keyOfTerms = ({ terms }: Form, number: (atom: object) => number): string =>
  [...terms]
    .map(([atom, count]) => `${count}*${number(atom)}`)
    .sort()
    .join();

/** Whether sums of a few such forms are exact, both as JavaScript numbers and in 64 bits. */
export const isSmall = ({ terms, offset }: Form): boolean =>
  Math.abs(offset) <= 2 ** 40 && [...terms.values()].reduce((total, count) => total + Math.abs(count), 0) <= 2 ** 24;

export const isHopeless = ({ form }: Need): boolean => (numberIn(form) ?? 0) < 0;

export function evaluate(build: Builder, { terms, offset }: Form): Operand {
  let total: Operand = constant("i64", 0);
  for (const [atom, count] of terms) {
    total =
      count === -1 ? build.compute("sub", total, atom) : build.compute("add", total, build.compute("mul", atom, count));
  }
  return build.compute("add", total, offset);
}

/** Of needs that differ only in their offsets, it keeps the strictest. */
export class Needs {
  readonly #strictest = new Map<string, Need>();
  readonly #number = numbering();

  add(need: Need): void {
    const { form, stride, when } = need;
    if (stride >= 0 && (numberIn(form) ?? -1) >= 0) return;
    const key = `${keyOfTerms(form, this.#number)} ${Math.min(stride, 0)} ${when && this.#number(when)}`;
    if (form.offset < (this.#strictest.get(key)?.form.offset ?? Number.POSITIVE_INFINITY))
      this.#strictest.set(key, need);
  }

  /** For how many steps, up to `most`, all are met. It may be negative. */
  reach(build: Builder, most: Operand): Operand {
    let steps = most;
    let areMet: Operand = constant("bool", true);
    for (const { form, stride, when } of this.#strictest.values()) {
      if (stride >= 0) {
        const isMet = build.compute("le", 0, evaluate(build, form));
        areMet = build.compute("and", areMet, when ? build.compute("or", build.compute("not", when), isMet) : isMet);
      } else {
        const room = build.compute("div", evaluate(build, sum(form, -stride)), -stride);
        steps = build.compute("min", steps, when ? build.compute("select", when, room, most) : room);
      }
    }
    return build.compute("select", areMet, steps, 0);
  }
}
