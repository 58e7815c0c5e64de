// The tasks whose gradients are written by hand: copies, fills, sums, sums by `scan`, and products of matrices.
import { matmul } from "../algorithms/matmul.ts";
import { reduceInto } from "../algorithms/reduce.ts";
import { scan } from "../algorithms/scan.ts";
import { transform } from "../algorithms/transform.ts";
import { leafText, valueText, valueTypeOf } from "../algorithms/value-types.ts";
import { type ElementType, isArrayType, membersOf } from "../core/element-types.ts";
import { UsageError } from "../core/errors.ts";
import { coerce, loadedType } from "../ir/types.ts";
import { helperFromText, kernelFromText } from "../language/compile.ts";
import { readonlyView, view } from "../language/index.ts";
import { isRead, isWritten, type Uses } from "../runtime/contents.ts";
import { overlaps } from "../runtime/overlap.ts";
import type { TaskQueue } from "../runtime/queue.ts";
import type { StridedView } from "../runtime/view.ts";
import type { Backward, Entry } from "./entry.ts";
import { hasFloats, repeatsOf } from "./layouts.ts";

/** The algorithms as this folder calls them, on views whose types only run time knows. */
type Untyped = (queue: TaskQueue, ...rest: unknown[]) => void;
export const run = /* @__PURE__ */ (() =>
  ({ transform, reduceInto, scan, matmul }) as unknown as Record<
    "transform" | "reduceInto" | "scan" | "matmul",
    Untyped
  >)();

/** `(a, b) => a + b`, for each scalar of an element. */
function sumOf(type: ElementType): unknown {
  const text = valueText(valueTypeOf(type), (_, path) => `${leafText("a", path)} + ${leafText("b", path)}`);
  return helperFromText(`(a, b) => (${text})`, () => ({}), { name: "sum" });
}

function zeroOf(type: ElementType): unknown {
  if (typeof type === "string") return coerce(loadedType(type), 0);
  const members = membersOf(type).map(([key, member]) => [key, zeroOf(member)] as const);
  return isArrayType(type) ? members.map(([, zero]) => zero) : Object.fromEntries(members);
}

/** `target += source`. Where the target repeats an element, that gets the sum of all that stands for it. */
function addInto(pass: Backward, target: StridedView, source: StridedView): void {
  const { type } = target;
  const [axis] = repeatsOf(target);
  if (target.size === 0) return;
  if (axis === undefined) {
    run.transform(pass.queue, target, sumOf(type), target, source);
    return;
  }
  const sums = pass.temporary(type, source.shape.toSpliced(axis, 1));
  run.reduceInto(pass.queue, sums, source, sumOf(type), zeroOf(type), { axis });
  addInto(pass, target.select(axis, 0), sums);
}

function clear(pass: Backward, n: number): void {
  if (!pass.spent[n]) pass.queue.memset(pass.adjointOf(n), 0);
}

/** The first view is the output, which follows from all that is read. */
function linear(name: string, uses: Uses, repeat: Entry["repeat"], reverse: Entry["reverse"], needs = false): Entry {
  const spread = (varied: readonly boolean[]): boolean[] => [varied.some((is, n) => is && isRead(uses.accesses[n]))];
  return { name, ...uses, repeat, needs: (n) => needs && n > 0, spread, reverse };
}

export const fillEntry = (target: StridedView, repeat: Entry["repeat"]): Entry =>
  linear("a fill", { views: [target], accesses: ["overwrite"] }, repeat, (pass) => clear(pass, 0));

export const copyEntry = (target: StridedView, source: StridedView): Entry =>
  linear(
    "a copy",
    { views: [target, source], accesses: ["overwrite", "read"] },
    (queue, views) => queue.copy(views[0], views[1]),
    (pass) => {
      const from = pass.adjointOf(0);
      if (pass.varied[1] && overlaps(target, source)) {
        const held = pass.temporary(from.type, from.shape);
        pass.queue.copy(held, from);
        clear(pass, 0);
        addInto(pass, pass.adjointOf(1), held);
        return;
      }
      if (pass.varied[1]) addInto(pass, pass.adjointOf(1), from);
      clear(pass, 0);
    },
  );

export const sumEntry = (out: StridedView, terms: StridedView, start: unknown, axis: number | undefined): Entry =>
  linear(
    "reduceInto",
    { views: [out, terms], accesses: ["overwrite", "read"] },
    (queue, views) => run.reduceInto(queue, views[0], views[1], sumOf(out.type), start, { axis }),
    (pass) => {
      const total = pass.adjointOf(0);
      const pitches =
        axis === undefined || out.size === 1 ? terms.shape.map(() => 0) : total.pitches.toSpliced(axis, 0, 0);
      if (pass.varied[1]) addInto(pass, pass.adjointOf(1), total.relaid(total.byteOffset, terms.shape, pitches));
      clear(pass, 0);
    },
  );

/**
 * The sum of all that a launch would store in `terms`. Unless it has to run again, nothing is stored: the sum is made
 * as it is without a tape, and each term's adjoint is the total's.
 */
export function fusedSumEntry(out: StridedView, launch: Entry, terms: StridedView, start: unknown): Entry {
  const place = launch.views.findIndex(({ storage }) => storage === terms.storage);
  const { repeat, accesses } = launch;
  const { shape } = launch.views[place];
  return {
    name: "reduceInto",
    views: launch.views.with(place, out),
    accesses,
    needs: (n) => launch.needs(n),
    spread: (varied) => launch.spread(varied),
    repeat:
      repeat &&
      ((queue, views) => {
        repeat(queue, views.with(place, launch.views[place]));
        run.reduceInto(queue, views[place], terms, sumOf(out.type), start);
      }),
    reverse(pass) {
      const total = pass.adjointOf(place);
      const ofTerms = total.relaid(
        total.byteOffset,
        shape,
        shape.map(() => 0),
      );
      const adjointOf = (n: number): StridedView => (n === place ? ofTerms : pass.adjointOf(n));
      launch.reverse({ ...pass, spent: pass.spent.with(place, true), adjointOf });
      clear(pass, place);
    },
  };
}

const BACKWARDS = "(acc, to, from) => { for (const i of acc.elements(to.length)) to[i] = from[to.length - 1 - i]; }";

/** A term is in the sums from its own on, so its adjoint is a scan from the far end. */
export const scanEntry = (out: StridedView, terms: StridedView, start: unknown, exclusive: boolean): Entry =>
  linear(
    "scan",
    { views: [out, terms], accesses: ["overwrite", "read"] },
    (queue, views) => run.scan(queue, views[0], views[1], sumOf(out.type), start, { exclusive }),
    (pass) => {
      const { queue } = pass;
      const { type, shape, size } = pass.adjointOf(0);
      const [forwards, backwards] = [pass.temporary(type, [size]), pass.temporary(type, [size])];
      queue.copy(forwards.reshape(shape), pass.adjointOf(0));
      clear(pass, 0);
      if (!pass.varied[1]) return;
      const turn = kernelFromText([view(type), readonlyView(type)], BACKWARDS, {}, { name: "scan (gradient)" });
      queue.launch(turn, { elements: size }, backwards, forwards);
      run.scan(queue, backwards, backwards, sumOf(type), zeroOf(type), { exclusive });
      queue.launch(turn, { elements: size }, forwards, backwards);
      addInto(pass, pass.adjointOf(1), forwards.reshape(shape));
    },
  );

const withAxis = (one: StridedView, axis: number): StridedView =>
  one.relaid(one.byteOffset, one.shape.toSpliced(axis, 0, 1), one.pitches.toSpliced(axis, 0, 0));

const transposed = (stack: StridedView): StridedView =>
  stack.permute([...stack.shape.keys()].toSpliced(-2, 2, stack.rank - 1, stack.rank - 2));

/** For `out = a b`: `da += dout b'`, and `db += a' dout`. */
export function productEntry(out: StridedView, a: StridedView, b: StridedView, accumulate: boolean): Entry {
  const asMatrices = (factor: StridedView, n: number): StridedView =>
    factor.rank > 1 ? factor : withAxis(factor, n - 1);
  function reverse(pass: Backward): void {
    const adjoint = pass.adjointOf(0);
    const bare = a.rank + b.rank === 2 && adjoint.rank === 1 ? adjoint.select(0, 0) : adjoint;
    const columns = b.rank > 1 ? bare : withAxis(bare, bare.rank);
    const product = a.rank > 1 ? columns : withAxis(columns, columns.rank - 1);
    for (const n of [1, 2]) {
      if (!pass.varied[n]) continue;
      const [own, other] = [asMatrices(pass.adjointOf(n), n), transposed(asMatrices(pass.before(3 - n), 3 - n))];
      const factors = n === 1 ? [product, other] : [other, product];
      const spread = own.broadcast([...product.shape.slice(0, -2), ...own.shape.slice(-2)]);
      const target = own.relaid(own.byteOffset, spread.shape, spread.pitches);
      const into = repeatsOf(target).length > 0 ? pass.temporary(target.type, target.shape) : target;
      run.matmul(pass.queue, into, ...factors, { accumulate: into === target });
      if (into !== target) addInto(pass, target, into);
    }
    if (!accumulate) clear(pass, 0);
  }
  const uses: Uses = { views: [out, a, b], accesses: [accumulate ? "update" : "overwrite", "read", "read"] };
  return linear("matmul", uses, (queue, views) => run.matmul(queue, ...views, { accumulate }), reverse, true);
}

/** An algorithm that has no gradient. Integers that it makes have none to lose. */
export function opaqueEntry(name: string, { views, accesses }: Uses): Entry {
  const follows = (varied: readonly boolean[]): boolean => varied.some((is, n) => is && isRead(accesses[n]));
  return {
    name,
    views,
    accesses,
    needs: () => false,
    spread: (varied) => views.map(({ type }) => hasFloats(type) && follows(varied)),
    reverse(pass) {
      const outputs = [...views.keys()].filter((n) => isWritten(accesses[n]) && pass.useful[n]);
      if (follows(pass.varied) || outputs.some((n) => accesses[n] !== "overwrite")) {
        throw new UsageError(
          "no-gradient",
          `The loss depends on what ${name} wrote, and a tape cannot follow that. It follows launches, copies, ` +
            "fills, transform, reduceInto, matmul and sums by scan. Write this step as a kernel; or, to have its " +
            "input count as constant, first store transform(tape, copy, stopGradient, input).",
        );
      }
      for (const n of outputs) clear(pass, n);
    },
  };
}
