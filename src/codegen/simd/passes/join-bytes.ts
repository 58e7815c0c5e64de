/**
 * Where the lanes would gather or scatter the four bytes of a pixel, they move one word, as in turning or resizing a picture.
 *
 *     r = load x[4 * p]; g = load x[4 * p + 1]; …   =>   w = load x[4 * p] as u32; r = w & 255; g = w >> 8 & 255; …
 */
import { type Affine, distance, wrappingFormsOf } from "../../../ir/analysis/affine.ts";
import { definitionsOf } from "../../../ir/analysis/use-def.ts";
import { Builder } from "../../../ir/builder.ts";
import { Effect, hasOnly } from "../../../ir/effects.ts";
import type { Distribute, Load, Memory, Operand, Place, Program, Statement, Store } from "../../../ir/nodes.ts";
import { mapBodies } from "../../../ir/rewrite.ts";
import { variable } from "../../../ir/types.ts";
import { isWritten, operandsOf, resultsOf, someStatement } from "../../../ir/walk.ts";
import type { LaunchFacts } from "../../facts.ts";
import { stridesIn } from "../nests/strides.ts";

const CHANNELS = 4;
/** Keeps the search for pixels short. */
const MOST_ACCESSES = 128;

type Access = Load | Store;
/** The accesses to each byte, lowest first. */
type Pixel = readonly Access[];

/** The stretches of a list that have only operations, checks and accesses. */
function runsOf(list: readonly Statement[]): Statement[][] {
  const runs: Statement[][] = [[]];
  for (const one of list) {
    if (["compute", "checkIndex", "load", "store"].includes(one.kind)) runs.at(-1)!.push(one);
    else runs.push([one], []);
  }
  return runs;
}

function pixelsIn(accesses: readonly Access[], formOf: (index: Operand) => Affine): Pixel[] {
  function byteAfter({ place, kind }: Access, other: Access): number | undefined {
    if (other.kind !== kind || other.place.memory !== place.memory) return undefined;
    const gaps = place.indices.map((index, axis) => distance(formOf(other.place.indices[axis]), formOf(index)));
    return gaps.slice(0, -1).every((gap) => gap === 0) ? gaps.at(-1) : undefined;
  }
  return accesses.flatMap((first) => {
    // Two such words are the same or have no byte in common, as the later passes take for granted.
    const { terms, offset } = formOf(first.place.indices.at(-1)!);
    if (![offset, ...terms.values()].every((n) => n % CHANNELS === 0)) return [];
    const found = Array.from({ length: CHANNELS }, (_, n) => accesses.filter((other) => byteAfter(first, other) === n));
    return found.every(({ length }) => length === 1) ? [found.flat()] : [];
  });
}

/** The run with all that needs no load first, so that every byte has been checked before its word is read. */
function withChecksFirst(run: readonly Statement[], pixels: readonly Pixel[]): Statement[] | undefined {
  const [early, late]: Statement[][] = [[], []];
  const [joined, waiting] = [new Set<Statement>(pixels.flat()), new Set<Operand>()];
  for (const one of run) {
    const reads = one.kind === "store" ? one.place.indices : operandsOf(one);
    const waits = reads.some((operand) => waiting.has(operand));
    if (waits && (one.kind === "checkIndex" || joined.has(one))) return undefined;
    // A load before the first of a pixel may say where that is.
    const staysAhead = late.length === 0 ? !joined.has(one) : !waits && hasOnly(one, Effect.faults);
    (staysAhead ? early : late).push(one);
    if (!staysAhead) for (const result of resultsOf(one)) waiting.add(result);
  }
  return [...early, ...late];
}

function asWords(run: readonly Statement[], pixels: readonly Pixel[]): Statement[] {
  const words = new Map<Pixel, Operand>();
  function packed(build: Builder, stores: readonly Store[]): Operand {
    const copied = pixels.find((loads) => loads.every((load, n) => resultsOf(load)[0] === stores[n].value));
    if (copied) return words.get(copied)!;
    const bytes = stores.map(({ value }) => build.compute("and", build.cast("convert", "u32", value), 255));
    return bytes.reduce((word, byte, n) => build.compute("or", word, build.compute("shl", byte, 8 * n)));
  }
  return run.flatMap((one) => {
    const pixel = pixels.find((accesses) => accesses.includes(one as Access));
    if (!pixel) return one;
    const [build, { site }] = [new Builder(one.site), one];
    const place: Place = { ...pixel[0].place, type: "u32" };
    if (one.kind !== "load") {
      if (one !== run.findLast((other) => pixel.includes(other as Access))) return [];
      const value = packed(build, pixel as Store[]);
      return [...build.statements, { kind: "store", site, place, value }];
    }
    if (!words.has(pixel)) {
      const result = variable("u32", "pixel");
      words.set(pixel, result);
      build.add([{ kind: "load", site, place, result }]);
    }
    const byte = build.compute("and", build.compute("shr", words.get(pixel)!, 8 * pixel.indexOf(one)), 255);
    return [...build.statements, { kind: "compute", site, result: one.result, operation: "convert", operands: [byte] }];
  });
}

export function joinBytes(program: Program, facts: LaunchFacts): readonly Statement[] {
  const { body, views } = program;
  const isBytes = ({ element }: Memory, n: number): boolean =>
    (element === "u8" || element === "u8clamped") && facts.views[n].pitches.at(-1) === 1;
  const memories = new Set<Memory>(facts.aliased ? [] : views.filter(isBytes));
  if (memories.size === 0) return body;
  const definitions = definitionsOf(body);
  const [formOf, along] = [wrappingFormsOf(definitions), stridesIn(program, facts, definitions)];

  /** A store is put off until its word is whole, so no other access may meet a view that is written. */
  function isAlone(pixel: Pixel): boolean {
    const { memory } = pixel[0].place;
    const isOther = (one: Statement): boolean =>
      "place" in one && one.place.memory === memory && !pixel.includes(one as Access);
    return !isWritten(body, memory) || !someStatement(body, isOther);
  }

  function inLoop(loop: Distribute): Statement {
    let isWorthIt = false;
    function visit(list: readonly Statement[]): Statement[] {
      return runsOf(list).flatMap((run) => {
        const accesses = run.filter(
          (one): one is Access => "place" in one && one.kind !== "atomic" && memories.has(one.place.memory),
        );
        const pixels = accesses.length <= MOST_ACCESSES ? pixelsIn(accesses, formOf).filter(isAlone) : [];
        const ordered = pixels.length > 0 && withChecksFirst(run, pixels);
        if (!ordered) return run.map((one) => mapBodies(one, visit));
        // Pixels that follow each other are better taken apart in the vector IR.
        const { ofPlace } = along(loop.indices.at(-1)!);
        isWorthIt ||= pixels.some(([{ place }]) => ofPlace(place) !== CHANNELS && ofPlace(place) !== 0);
        return asWords(ordered, pixels);
      });
    }
    const joined = mapBodies(loop, visit);
    return isWorthIt ? joined : loop;
  }
  const visit = (one: Statement): Statement =>
    one.kind === "distribute" && one.indices.length > 0 ? inLoop(one) : mapBodies(one, (list) => list.map(visit));
  return body.map(visit);
}
