// Writes the code that computes an input's value at one position of a loop nest, with all its sources fused in.
import { sizeOf } from "../core/element-types.ts";
import { densePitches, sameShape } from "../core/shapes.ts";
import { isView, type StridedView } from "../runtime/view.ts";
import { cursorMaker } from "./cursors.ts";
import type { Callee } from "./functions.ts";
import type { GeneratedKernel } from "./generated-kernel.ts";
import { isSameView, type Survey } from "./inputs.ts";
import { joinedLoops, type Loops, loopPerAxis, stepsIn } from "./loops.ts";
import { Counter, Mapped, type Operand } from "./sources.ts";
import { type Argument, borderText, type Float, isUniform, literalType, rangeOf } from "./uniforms.ts";

/** The loops over `shape` that suit these operands. With `anyOrder`, they follow the first output through memory. */
export function loopsFor(
  shape: readonly number[],
  outputs: readonly StridedView[],
  { views, neighbourhoods, counts }: Survey,
  anyOrder: boolean,
): Loops {
  if (neighbourhoods.length > 0) return loopPerAxis(shape);
  const pitches = [...outputs, ...views].map((view) => view.pitches);
  // A counter is like a dense view whose elements are their own offsets.
  if (counts) pitches.push(densePitches(shape, 1));
  return joinedLoops(shape, pitches, anyOrder ? outputs[0].pitches : undefined);
}

export class Fusion {
  /** The names of the loops' indices, which the caller's text defines. */
  readonly position: readonly string[];
  /** What has to run, in order, before the expressions that `expressionFor` returned. */
  statements = "";

  readonly #kernel: GeneratedKernel;
  readonly #loops: Loops;
  readonly #callees: Survey["callees"];
  readonly #hasFloatView: boolean;
  readonly #views: [view: StridedView, name: string][] = [];
  readonly #computed = new Map<Mapped, string>();

  constructor(kernel: GeneratedKernel, loops: Loops, { callees }: Survey, hasFloatView: boolean) {
    this.#kernel = kernel;
    this.#loops = loops;
    this.#callees = callees;
    this.#hasFloatView = hasFloatView;
    this.position = loops.extents.map((_, loop) => `i${loop}`);
  }

  /**
   * The name of a view with one dimension for each loop. A view that comes twice is passed once, so that work in
   * place does not count as aliasing: name the outputs first.
   */
  nameOf(view: StridedView, writable = false): string {
    const known = this.#views.find(([other]) => isSameView(view, other));
    if (known) return known[1];
    const { extents } = this.#loops;
    const pitches = stepsIn(this.#loops, view.pitches, sizeOf(view.type));
    const fits = sameShape(view.shape, extents) && sameShape(view.pitches, pitches);
    const name = this.#kernel.view(fits ? view : view.relaid(view.byteOffset, extents, pitches), writable);
    this.#views.push([view, name]);
    return name;
  }

  /** The element of a named view at the loops' position. */
  elementOf(name: string): string {
    return `${name}[${this.position.join("][")}]`;
  }

  /** An expression for the operand's value. `float` is the default float type of the function that takes it. */
  expressionFor(operand: Operand, float: Float): string {
    if (isUniform(operand)) {
      const type = typeof operand === "number" && this.#hasFloatView ? float : literalType(operand, float);
      const name = this.#kernel.scalar({ type, value: operand });
      return type === "i32" || type === "u32" ? `acc.asLiteral(${name}, ${rangeOf(Number(operand)).join(", ")})` : name;
    }
    if (isView(operand)) return this.elementOf(this.nameOf(operand));
    if (operand instanceof Counter) return this.#count(operand.shape);
    if (operand instanceof Mapped) return this.#computed.get(operand) ?? this.#call(operand, float);
    return this.#kernel.scalar(operand);
  }

  #count(shape: readonly number[]): string {
    const steps = stepsIn(this.#loops, densePitches(shape, 1), 1);
    const scaled = (index: string, loop: number): string =>
      steps[loop] === 1 ? index : `${index} * ${this.#kernel.scalar({ type: "i32", value: steps[loop] | 0 })}`;
    return this.position.map(scaled).join(" + ");
  }

  #call(source: Mapped, outerFloat: Float): string {
    const callee = this.#callees.get(source) as Callee;
    const float = callee.options.float ?? outerFloat;
    const values = source.inputs.map((input) =>
      callee.isStencil && isView(input) ? this.#cursor(input, callee, float) : this.expressionFor(input, float),
    );
    if (callee.takesAcc) values.unshift("acc");
    const name = `result${this.#computed.size}`;
    this.#computed.set(source, name);
    this.statements += `    const ${name} = ${this.#kernel.callee(callee)}(${values.join(", ")});\n`;
    return name;
  }

  #cursor(view: StridedView, { border, options }: Callee, float: Float): string {
    const kernel = this.#kernel;
    const edge = border === undefined ? "root" : typeof border === "string" ? border : "constant";
    const maker = kernel.builtIn(...cursorMaker(edge, view.rank, options.checks ?? true));
    const pass = (argument: Argument): string => kernel.scalar(argument);
    const position = this.position.slice(0, view.rank);
    if (edge === "root" && view.rank > 0) {
      const root = kernel.view(view.root(), false);
      const offset = view.offset.map((value) => pass({ type: "i32", value }));
      return `${maker}(${root}, ${position.join(", ")}, [${offset.join(", ")}])`;
    }
    const name = this.nameOf(view);
    const extra =
      edge === "constant" ? borderText(border as Exclude<typeof border, string>, view.type, float, pass) : "0";
    return `${maker}(${[name, ...position, extra].join(", ")})`;
  }
}
