// The narrowings of one program, each for the launches whose arguments lie within its bounds.
import { ignoresGridShape } from "../analysis/grid-use.ts";
import { contains, hull, I32_MAX, type Interval, TYPE_INTERVALS } from "../analysis/intervals.ts";
import { numbering } from "../maps.ts";
import type { Dim3, Operand, Program, Scalar } from "../nodes.ts";
import { coerce, isFloat } from "../types.ts";
import { bodiesOf, boundBy, forEachStatement, operandsOf, resultsOf } from "../walk.ts";
import { type DerivedSize, derivedSizesOf, sizeIn, withWholeSizes } from "./derived-sizes.ts";
import { type NumberRules, narrowNumbers } from "./narrow.ts";

/** The numbers of a launch that bound its arithmetic. */
export interface LaunchSizes {
  readonly scalars: readonly Scalar[];
  readonly views: readonly { readonly shape: readonly number[] }[];
  /** Left out where the program cannot tell. */
  readonly gridDim?: Dim3;
}

interface Variant {
  /** For the whole scalars, then the extents, the derived sizes, and the grid's axes. */
  bounds: readonly Interval[];
  readonly program: Program;
}

/** Arguments of many sizes, one after the other, may each prove something else. */
const MOST_VARIANTS = 32;
/** What stands for the arguments where there is no launch: the side of a picture, and enough blocks for it. */
const USUAL_SIZE = 1024;
const USUAL_GRID: Dim3 = [64, 64, 4];

/** From a power of two to the next, with the same sign. 0 goes with 1, as nothing is proven of a loop that never runs. */
function octaveOf(value: number): Interval {
  const least = value && 2 ** (31 - Math.clz32(Math.abs(value)));
  const most = Math.max(2 * least - 1, 1);
  return value < 0 ? [Math.max(-most, -(2 ** 31)), -least] : [least, most];
}

const keys = new WeakMap<Program, string>();

/** Whether two narrowings of one program came out the same. Most programs have only one, which is never asked. */
function areSame(a: Variant, b: Variant): boolean {
  for (const { program } of [a, b]) if (!keys.has(program)) keys.set(program, keyOf(program));
  return keys.get(a.program) === keys.get(b.program);
}

function keyOf({ body }: Program): string {
  const number = numbering();
  const name = (one: Operand): string => `${one.type}${one.kind === "constant" ? `=${one.value}` : number(one)}`;
  const parts: unknown[] = [];
  forEachStatement(body, (one) => {
    const values = [...resultsOf(one), ...boundBy(one), ...operandsOf(one)].map(name);
    parts.push(
      one.kind === "compute" ? one.operation : one.kind,
      values,
      bodiesOf(one).map(({ length }) => length),
    );
  });
  return parts.join(" ");
}

export class Narrowings {
  /** That of every variant. */
  readonly ignoresGridShape: boolean;
  /** As the front end made it. No back end takes this. */
  readonly #wide: Program;
  readonly #rules: NumberRules;
  /** The places of the whole scalars. */
  readonly #scalars: readonly number[];
  readonly #derived: readonly DerivedSize[];
  /** The places of all the scalars that have a say. */
  readonly #telling: readonly number[];
  readonly #variants: Variant[] = [];
  readonly #sizes: number[] = [];

  constructor(wide: Program, rules: NumberRules) {
    this.#wide = wide;
    this.ignoresGridShape = ignoresGridShape(wide);
    this.#rules = rules;
    this.#scalars = wide.scalars.flatMap(({ type }, n) => (type === "i32" || type === "u32" ? n : []));
    this.#derived = derivedSizesOf(wide, rules.hasF64);
    this.#telling = [...new Set([...this.#scalars, ...this.#derived.flatMap(({ scalars }) => scalars)])];
  }

  /** The same object for all launches that get the same code. */
  for(launch?: LaunchSizes): Program {
    const sizes = this.#sizesOf(launch);
    search: for (const { bounds, program } of this.#variants) {
      for (let n = 0; n < sizes.length; n++) if (sizes[n] < bounds[n][0] || sizes[n] > bounds[n][1]) continue search;
      return program;
    }
    const made = this.#narrow(sizes.map(octaveOf));
    const twin = this.#variants.find((one) => areSame(one, made));
    if (!twin || !this.#widen(twin, made.bounds)) this.#variants.push({ ...made, program: (twin ?? made).program });
    if (this.#variants.length > MOST_VARIANTS) this.#variants.shift();
    return (twin ?? made).program;
  }

  /** Whether the two differ in a scalar that may pick another program. */
  tellsApart(a: readonly Scalar[], b: readonly Scalar[]): boolean {
    for (const n of this.#telling) if (!Object.is(a[n], b[n])) return true;
    return false;
  }

  #sizesOf(launch: LaunchSizes | undefined): readonly number[] {
    const sizes = this.#sizes;
    const { views } = this.#wide;
    let count = 0;
    for (const n of this.#scalars) sizes[count++] = (launch?.scalars[n] as number | undefined) ?? USUAL_SIZE;
    for (let n = 0; n < views.length; n++) {
      const shape = launch?.views[n].shape;
      for (let axis = 0; axis < views[n].extents.length; axis++) sizes[count++] = shape?.[axis] ?? USUAL_SIZE;
    }
    for (const size of this.#derived) {
      const { scalars, views } = launch ?? this.#usualLaunch();
      sizes[count++] = sizeIn(size, scalars, views);
    }
    const grid = launch?.gridDim ?? USUAL_GRID;
    for (let axis = 0; axis < 3; axis++) sizes[count++] = grid[axis];
    return sizes;
  }

  /** Its floats are no sizes. */
  #usualLaunch(): LaunchSizes {
    const { scalars, views } = this.#wide;
    return {
      scalars: scalars.map(({ type }) => coerce(type, isFloat(type) ? Number.NaN : USUAL_SIZE)),
      views: views.map(({ extents }) => ({ shape: extents.map(() => USUAL_SIZE) })),
    };
  }

  /** Lets a variant cover other bounds too, and if it can, any value of the arguments that differ, such as a seed. */
  #widen(variant: Variant, other: readonly Interval[]): boolean {
    const { scalars } = this.#wide;
    const anyAt = (n: number): Interval => TYPE_INTERVALS[scalars[this.#scalars[n]]?.type] ?? [0, I32_MAX];
    const both = variant.bounds.map((one, n) => hull(one, other[n]));
    const generous = both.map((one, n) => (contains(variant.bounds[n], one) ? one : hull(one, anyAt(n))));
    const bounds = [generous, both].find((wanted) => areSame(this.#narrow(wanted), variant));
    if (bounds) variant.bounds = bounds;
    return bounds !== undefined;
  }

  #narrow(bounds: readonly Interval[]): Variant {
    const wide = this.#wide;
    const named = [...this.#scalars.map((n) => wide.scalars[n]), ...wide.views.flatMap(({ extents }) => extents)];
    const [x, y, z] = bounds.slice(-3).map(([, most]) => Math.max(most, 1));
    const { body: whole, known } = withWholeSizes(wide, this.#derived, bounds.slice(named.length, -3));
    for (const [n, one] of named.entries()) known.set(one, bounds[n]);
    const launch = { arguments: known, gridDim: [x, y, z] as const };
    const { body, scalars } = narrowNumbers({ ...wide, body: whole }, launch, this.#rules);
    return { bounds, program: { ...wide, body, scalars } };
  }
}
