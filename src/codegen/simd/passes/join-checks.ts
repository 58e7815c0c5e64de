/**
 * Scalar code pays for each bounds check with a branch. Those of neighbouring elements share one.
 *
 *     check i, n; x = load a[i]; check i + 2, n; y = load a[i + 2]
 *       =>   if (i or i + 2 is outside) { check i, n; check i + 2, n }; x = load a[i]; y = load a[i + 2]
 */
import { keyOfTerms, wrappingFormsOf } from "../../../ir/analysis/affine.ts";
import { definitionsOf } from "../../../ir/analysis/use-def.ts";
import { Builder } from "../../../ir/builder.ts";
import { Effect, hasOnly } from "../../../ir/effects.ts";
import { numbering } from "../../../ir/maps.ts";
import type { CheckIndex, Operand, Statement } from "../../../ir/nodes.ts";
import { mapBodies } from "../../../ir/rewrite.ts";

export function joinChecks(body: readonly Statement[]): Statement[] {
  const formOf = wrappingFormsOf(definitionsOf(body));
  const number = numbering();

  /** For each check, those that differ from it by a constant, with nothing but loads and other checks between. */
  function groupsIn(list: readonly Statement[]): Map<Statement, CheckIndex[]> {
    const groups = new Map<Statement, CheckIndex[]>();
    const open = new Map<string, CheckIndex[]>();
    for (const one of list) {
      if (!hasOnly(one, Effect.reads | Effect.faults)) open.clear();
      if (one.kind !== "checkIndex" || one.index.type !== "i32" || one.index.kind === "constant") continue;
      const extent = one.extent.kind === "constant" ? `=${one.extent.value}` : number(one.extent);
      const key = `${keyOfTerms(formOf(one.index), number)} ${extent}`;
      if (!open.get(key)?.push(one)) open.set(key, [one]);
      groups.set(one, open.get(key)!);
    }
    return groups;
  }

  /** Each index is also made anew from the lowest, so that the accesses can share most of an address. */
  function join(checks: readonly CheckIndex[], remade: Map<Operand, Operand>): Statement[] {
    const [{ site, index, extent }] = checks;
    const build = new Builder(site);
    const offsets = checks.map((one) => formOf(one.index).offset);
    const [least, most] = [Math.min(...offsets), Math.max(...offsets)];
    const lowest = build.compute("add", index, least - offsets[0]);
    const indices = offsets.map((offset) => (offset === least ? lowest : build.compute("add", lowest, offset - least)));
    const highest = build.compute(
      "add",
      build.cast("convert", "u64", build.cast("convert", "u32", lowest)),
      most - least,
    );
    const isOutside = build.compute("le", build.cast("convert", "u64", extent), highest);
    build.if(isOutside, () => build.add(checks.map((one, n) => ({ ...one, index: indices[n] }))), false);
    for (const [n, one] of checks.entries()) remade.set(one.index, indices[n]);
    return build.statements;
  }

  function visit(list: readonly Statement[]): Statement[] {
    const groups = groupsIn(list);
    const remade = new Map<Operand, Operand>();
    return list.flatMap((one) => {
      const group = groups.get(one) ?? [];
      if (group.length > 1) return one === group[0] ? join(group, remade) : [];
      if (one.kind === "if" && one.expected === false) return one;
      if (!("place" in one)) return mapBodies(one, visit);
      return { ...one, place: { ...one.place, indices: one.place.indices.map((old) => remade.get(old) ?? old) } };
    });
  }
  return visit(body);
}
