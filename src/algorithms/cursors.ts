// The kernel-language functions that turn a view and a position into a stencil's cursor.
import { helperFromText } from "../language/compile.ts";
import type { AnyFunction } from "./functions.ts";

/** `root` is a stencil without a border. */
export type Edge = "root" | "clamp" | "wrap" | "mirror" | "constant";

// These bring an index `j` into an extent `n`. The usual case stays apart from the divisions, so that the vectoriser
// sees an index that is mostly linear.
const FOLDS = {
  clamp: "(j, n) => Math.min(Math.max(j, 0), n - 1)",
  wrap: `(j, n) => {
    if (j >= 0 && j < n) return j;
    const rest = j % n;
    return rest < 0 ? rest + n : rest;
  }`,
  mirror: `(j, n) => {
    if (j >= 0 && j < n) return j;
    const span = Math.max(n - 1, 1);
    const rest = Math.abs(j) % span;
    return Math.trunc(Math.abs(j) / span) % 2 === 0 ? rest : n - 1 - rest;
  }`,
};

function readText(edge: Edge, axes: readonly number[]): string {
  // A view of rank 0 is passed as one of a single element.
  if (axes.length === 0) return "view[0]";
  const element = (index: (axis: number) => string): string => `view${axes.map((axis) => `[${index(axis)}]`).join("")}`;
  if (edge === "root") return element((axis) => `extra[${axis}] + j${axis}`);
  if (edge !== "constant") return element((axis) => `fold(j${axis}, view.shape[${axis}])`);
  const inside = axes.map((axis) => `j${axis} >= 0 && j${axis} < view.shape[${axis}]`).join(" && ");
  return `${inside} ? ${element((axis) => `j${axis}`)} : extra`;
}

function cursorText(edge: Edge, rank: number): string {
  const axes = Array.from({ length: rank }, (_, axis) => axis);
  const position = axes.map((axis) => `i${axis}`);
  const wrongCount = `at() takes one offset for each dimension, and this view has ${rank}.`;
  return `(${["view", ...position, "extra"].join(", ")}) => {
    ${edge === "root" || edge === "constant" ? "" : `const fold = ${FOLDS[edge]};`}
    return {
      index: [${position.join(", ")}],
      at: (...offsets) => {
        if (offsets.length !== ${rank}) throw "${wrongCount}";
        ${axes.map((axis) => `const j${axis} = i${axis} + offsets[${axis}];`).join(" ")}
        return ${readText(edge, axes)};
      },
    };
  }`;
}

const makers = new Map<string, AnyFunction>();

/**
 * A function `(view, ...position, extra)` that makes a cursor, and a name that no other one has. `extra` is the
 * constant of a constant border. Without a border, `view` is the root, and `extra` the sub-view's offset in it.
 */
export function cursorMaker(edge: Edge, rank: number, checks: boolean): [name: string, maker: AnyFunction] {
  const name = `${edge}Cursor${rank}${checks ? "" : "Unchecked"}`;
  let maker = makers.get(name);
  if (!maker) {
    maker = helperFromText(cursorText(edge, rank), {}, { name, checks });
    makers.set(name, maker);
  }
  return [name, maker];
}
