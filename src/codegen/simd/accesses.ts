import { sizeOf } from "../../core/element-types.ts";
import type { Load, Place, Store } from "../../ir/nodes.ts";
import { constant } from "../../ir/types.ts";
import { FALSE, isTrue, TRUE } from "../vector-ir/builder.ts";
import {
  type Access,
  CACHE_LINE_BYTES,
  type Input,
  isVector,
  MOST_SPREAD,
  type Register,
  type StoredType,
} from "../vector-ir/instructions.ts";
import type { Context } from "./context.ts";
import type { Value } from "./values.ts";

/** An address as `base + index * pitch + ...`, with every uniform index already in the base. */
export interface Address {
  readonly base: Input;
  /** The same base as `origin + offset`, with a constant offset. */
  readonly origin: Input;
  readonly offset: Input;
  readonly terms: readonly { readonly index: Value; readonly pitch: Input }[];
  readonly wide: boolean;
  readonly region: object;
  readonly crossesRows: boolean;
}

const MOST_FOLDED_PITCH = 2 ** 16;

export function resolve({ out, values, frame, warpIndex }: Context, place: Place): Address {
  const {
    address,
    start = 0,
    pitches: outer,
    warpPitch,
    wide = false,
    isLarge = false,
    region = place.memory,
  } = frame.placementOf(place.memory);
  const pitches = [...outer, ...(place.arrays ?? []).map(({ pitch }) => constant(frame.addressType, pitch))];
  let base = address;
  // Constants come last, so that neighbouring accesses share all the rest, and an instruction can hold them.
  let offset: Input = constant(frame.addressType, start + place.offset);
  const terms: Address["terms"][number][] = [];
  for (const [axis, operand] of place.indices.entries()) {
    const pitch = pitches[axis];
    const isFixed = pitch.kind === "constant" && Math.abs(Number(pitch.value)) <= MOST_FOLDED_PITCH;
    const whole = values.of(operand);
    // Had the sum wrapped, it would be negative, and no index.
    const sum = isFixed ? whole.sum : undefined;
    if (sum) offset = frame.advance(offset, constant("i32", sum.offset), pitch);
    const index = sum?.base ?? whole;
    const isUniform = index.pattern?.stride === 0 && isTrue(index.pattern.guard);
    if (operand.kind === "constant" && isFixed) offset = frame.advance(offset, operand, pitch);
    else if (isUniform) base = frame.advance(base, index.pattern.first, pitch);
    else terms.push({ index, pitch });
  }
  if (warpPitch !== undefined) base = frame.advance(base, warpIndex, warpPitch);
  if (warpPitch !== undefined && out.lanes > 1) {
    terms.push({ index: values.linear(constant("i32", 0), 1), pitch: constant(frame.addressType, sizeOf(place.type)) });
  }
  const crossesRows = isLarge && terms.some(({ index, pitch }) => index.pattern?.stride && pitch.kind !== "constant");
  return { base: out.compute("add", base, offset), origin: base, offset, terms, wide, region, crossesRows };
}

/** Each lane's distance from the base in bytes: an `i32`, unless the view is too wide for that. */
export function offsetsOf({ out, frame }: Context, { terms, wide }: Address): Input {
  const type = wide ? frame.addressType : "i32";
  return terms.reduce<Input>(
    (sum, { index, pitch }) => {
      const [factor, step] = [index.lanes(), pitch].map((input) => out.cast("convert", type, input));
      return out.compute("add", sum, out.compute("mul", factor, step));
    },
    constant(type, 0),
  );
}

export const offsetBy = ({ out }: Context, base: Input, offset: Input): Input =>
  out.compute("add", base, out.cast("convert", base.type, offset));

/** The access without a gather or a scatter, and the condition under which it is right. */
export function regularAccess(
  context: Context,
  { base, terms, region }: Address,
  type: StoredType,
  mask: Input,
): { guard: Input; spread: number | undefined; access(): Access } | undefined {
  const { out, frame } = context;
  if (!terms.every(({ index }) => index.pattern)) return undefined;
  const moving = terms.filter(({ index }) => index.pattern!.stride !== 0);
  let spread: number | undefined;
  if (moving.length > 0) {
    const [{ index, pitch }] = moving;
    if (moving.length > 1 || pitch.kind !== "constant") return undefined;
    spread = (index.pattern!.stride * Number(pitch.value)) / sizeOf(type);
    if (!Number.isInteger(spread) || spread === 0 || Math.abs(spread) > MOST_SPREAD) return undefined;
  }
  const needsAllLanes = spread !== undefined && spread !== 1;
  const guard = terms.reduce(
    (all, { index }) => out.compute("and", all, index.pattern!.guard),
    needsAllLanes ? out.all(mask) : TRUE,
  );
  const access = (): Access => {
    const address = terms.reduce((sum, { index, pitch }) => frame.advance(sum, index.pattern!.first, pitch), base);
    return { type, address, spread, region, mask: spread === 1 ? mask : TRUE };
  };
  return { guard, spread, access };
}

const irregularAccess = (
  { out }: Context,
  { base, region, crossesRows }: Address,
  type: StoredType,
  spread: Register,
  mask: Input,
): Access => ({ type, address: base, spread, mask, region, crossesRows, site: out.site });

function prefetch(
  { out, values, frame }: Context,
  { place, ahead, isNear }: Load,
  { address, spread, type }: Access,
): void {
  const steps = ahead?.map(values.lanesOf);
  if (!steps || steps.some(isVector) || typeof spread !== "number") return;
  const { pitches } = frame.placementOf(place.memory);
  const later = steps.reduce((sum, step, axis) => frame.advance(sum, step, pitches[axis]), address);
  // Down a column, no next vector fetches the line in which this one ends.
  const bytes = out.lanes * spread * sizeOf(type);
  for (
    let offset = 0;
    offset < bytes + Number(isNear === true && bytes > CACHE_LINE_BYTES);
    offset += CACHE_LINE_BYTES
  ) {
    out.add({ kind: "prefetch", address: out.compute("add", later, offset), isNear });
  }
}

export function emitLoad(context: Context, load: Load, mask: Input): void {
  const { out, values } = context;
  const { place, result } = load;
  const type = place.type as StoredType;
  const address = resolve(context, place);
  const regular = regularAccess(context, address, type, mask);
  function loadRegular(): Input {
    const access = regular!.access();
    prefetch(context, load, access);
    return out.load(result.type, access);
  }
  function gather(): Input {
    const offsets = offsetsOf(context, address);
    if (isVector(offsets) && offsets.type === "i32")
      return out.load(result.type, irregularAccess(context, address, type, offsets, mask));
    return out.eachLane(mask, [offsets], ([offset]) =>
      out.load(result.type, { type, address: offsetBy(context, address.base, offset), mask: TRUE }),
    );
  }
  const guard = regular?.guard ?? FALSE;
  if (guard.kind === "constant") {
    values.bind(result, guard.value ? loadRegular() : gather());
    return;
  }
  const loaded = values.registerFor(result);
  out.if(
    guard,
    () => out.move(loaded, loadRegular()),
    () => out.move(loaded, gather()),
    true,
  );
  values.bind(result, loaded);
}

export function emitStore(context: Context, { place, value }: Store, mask: Input): void {
  const { out, values, frame, schedule } = context;
  const type = place.type as StoredType;
  const address = resolve(context, place);
  const stored = values.lanesOf(value);
  const regular = regularAccess(context, address, type, mask);
  function storeRegular(): void {
    const access = regular!.access();
    // Several lanes that store to one address are a race, so any one of them may win.
    if (access.spread === undefined)
      out.store(access, isVector(stored) ? out.extract(stored, out.firstLane(mask)) : stored);
    else
      out.store(
        access,
        stored,
        schedule.streamStores && isTrue(access.mask) && frame.placementOf(place.memory).streams,
      );
  }
  function scatter(): void {
    const offsets = offsetsOf(context, address);
    if (isVector(offsets) && offsets.type === "i32") {
      out.store(irregularAccess(context, address, type, offsets, mask), stored);
      return;
    }
    out.eachLane(mask, [offsets, stored], ([offset, scalar]) => {
      out.store({ type, address: offsetBy(context, address.base, offset), mask: TRUE }, scalar);
      return undefined;
    });
  }
  out.if(regular?.guard ?? FALSE, storeRegular, scatter, true);
}
