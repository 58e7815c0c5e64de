/**
 * Where all the channels of a pixel, or the coordinates of a point, are worked out alike, it does not matter which lane
 * has which. The same work is then done on the elements as they lie in memory, with no shuffles.
 *
 *     store f(load [a], every 2nd) to [b], every 2nd; store f(load [a + 1], every 2nd) to [b + 1], every 2nd
 *       =>   store f(load [a]) to [b]; store f(load [a + lanes]) to [b + lanes]
 */
import { sizeOf } from "../../../core/element-types.ts";
import { type Affine, distance } from "../../../ir/analysis/affine.ts";
import { memoised } from "../../../ir/maps.ts";
import { sameOperand } from "../../../ir/types.ts";
import { register, VectorBuilder } from "../../vector-ir/builder.ts";
import {
  type Access,
  type Input,
  type Instruction,
  isVector,
  listsOf,
  type VectorProgram,
} from "../../vector-ir/instructions.ts";
import { definitionsIn } from "../../vector-ir/use-def.ts";
import { addressFormsOf, isStrided } from "./fields.ts";

type Of<Kind> = Extract<Instruction, { kind: Kind }>;
/** The stores to the channels of one view. */
type Pixel = readonly Of<"store">[];
type FormOf = (address: Input) => Affine<Input>;

/** Keeps the stack short. */
const LONGEST_RUN = 4000;

/** Whether the accesses take each channel in turn. */
function areChannels(accesses: readonly Access[], formOf: FormOf): boolean {
  const [{ type, address }] = accesses;
  const isAt = (one: Access, n: number): boolean => distance(formOf(one.address), formOf(address)) === n * sizeOf(type);
  return accesses.every((one, n) => one.type === type && one.spread === accesses.length && isAt(one, n));
}

/** Whether the pixels, whose stores are all that the run has, give each channel the same function of that channel's loads. */
function areAlike(run: readonly Instruction[], pixels: readonly Pixel[], formOf: FormOf): boolean {
  const definitions = definitionsIn(run);
  const matched = new Map<Input, readonly Input[]>();

  /** Loads are put off until the stores, so they may meet those only at their own element. */
  const mayWait = (load: Of<"load">, channel: number): boolean =>
    pixels.every((stores) => {
      const [from, to] = [load.access, stores[channel].access];
      const isOwn = from.type === to.type && distance(formOf(from.address), formOf(to.address)) === 0;
      return from.region !== to.region || (isOwn && run.indexOf(load) < run.indexOf(stores[channel]));
    });

  function match(values: readonly Input[]): boolean {
    const [first] = values;
    if (!isVector(first)) return values.every((one) => sameOperand(one, first));
    const known = matched.get(first);
    if (known) return known.every((one, n) => one === values[n]);
    matched.set(first, values);
    const made = values.map((value) => definitions.get(value));
    if (made.every((one) => one?.kind === "load")) {
      const accesses = made.map(({ access }) => access);
      return accesses.every(({ region }) => region) && made.every(mayWait) && areChannels(accesses, formOf);
    }
    if (!made.every((one) => one?.kind === "compute")) return false;
    const [{ operation, picks, result, operands }] = made;
    return (
      made.every((one) => one.operation === operation && one.picks === picks && one.result.type === result.type) &&
      operands.every((_, n) => match(made.map((one) => one.operands[n])))
    );
  }
  const isPixel = (stores: Pixel): boolean =>
    stores.length === pixels[0].length &&
    areChannels(
      stores.map(({ access }) => access),
      formOf,
    ) &&
    match(stores.map(({ value }) => value));
  // The old loads stay for whatever else needs them, and must not have read what is now stored later.
  const follows = (load: Of<"load">, [first]: Pixel): boolean =>
    run.indexOf(load) > run.indexOf(first) && (load.access.region ?? first.access.region) === first.access.region;
  const between = run.filter((one) => one.kind === "load").filter((load) => pixels.some((one) => follows(load, one)));
  const isMatched = (load: Of<"load">): boolean => [...matched.values()].some((all) => all.includes(load.result));
  return pixels.every(isPixel) && between.every(isMatched);
}

/** Does the first channel's work on each vector's worth of elements. */
function writeMerged(out: VectorBuilder, run: readonly Instruction[], pixels: readonly Pixel[]): void {
  const definitions = definitionsIn(run);
  for (const n of pixels[0].keys()) {
    const nth = (one: Access): Access => {
      const address = out.compute("add", one.address, n * out.lanes * sizeOf(one.type));
      return { ...one, address, spread: 1 };
    };
    const copyOf = memoised((input: Input): Input => {
      if (!isVector(input)) return input;
      const made = definitions.get(input) as Of<"load" | "compute">;
      if (made.kind === "load") return out.load(input.type, nth(made.access));
      const result = register(input.type, true);
      out.add({ ...made, result, operands: made.operands.map(copyOf) });
      return result;
    });
    const values = pixels.map(([{ value }]) => copyOf(value));
    for (const [at, [{ access, streaming }]] of pixels.entries()) out.store(nth(access), values[at], streaming);
  }
}

export function mergeChannels({ body, layout }: VectorProgram): void {
  const [out, formOf] = [new VectorBuilder(layout.lanes), addressFormsOf(definitionsIn(body))];
  function visit(list: Instruction[]): void {
    const run: Instruction[] = [];
    const open = new Map<object | undefined, Of<"store">[]>();
    const isWhole = (stores?: Pixel): boolean => stores !== undefined && stores.length === stores[0].access.spread;
    function close(): void {
      const pixels = [...open.values()];
      const done = run.splice(0, run.findLastIndex(({ kind }) => kind === "store") + 1);
      const merges =
        pixels.length > 0 && pixels.every(isWhole) && done.length <= LONGEST_RUN && areAlike(done, pixels, formOf);
      // What only the old stores needed is dropped as dead code.
      for (const one of done) if (!merges || one.kind !== "store") out.add(one);
      if (merges) writeMerged(out, done, pixels);
      open.clear();
    }
    function flush(): void {
      close();
      for (const one of run.splice(0)) out.add(one);
    }
    for (const one of list.splice(0)) {
      const isStore = one.kind === "store" && isStrided(one.access);
      if (isStore) {
        const { region } = one.access;
        if (isWhole(open.get(region))) close();
        if (!open.get(region)?.push(one)) open.set(region, [one]);
      }
      if (isStore || one.kind === "load" || one.kind === "compute" || one.kind === "prefetch") {
        run.push(one);
        continue;
      }
      flush();
      for (const inner of listsOf(one)) out.into(inner, () => visit(inner));
      out.add(one);
    }
    flush();
  }
  out.into(body, () => visit(body));
}
