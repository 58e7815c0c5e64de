// Inputs and outputs of any rank and pitches, as kernel functions of the row-major index.
import { type ElementType, sizeOf } from "../core/element-types.ts";
import { UsageError } from "../core/errors.ts";
import { sameShape, show } from "../core/shapes.ts";
import type { KernelOptions } from "../language/index.ts";
import type { ValueType } from "../language/returned-type.ts";
import { isView, type StridedView } from "../runtime/view.ts";
import type { Callee } from "./functions.ts";
import { Fusion, loopsFor } from "./fusion.ts";
import { GeneratedKernel } from "./generated-kernel.ts";
import { floatOfViews, type Survey, sharedOptions, survey } from "./inputs.ts";
import { joinedLoops, loopPerAxis, stepsIn } from "./loops.ts";
import { type Piece, wholeOf } from "./pieces.ts";
import { checkInput, Mapped, type Operand, shapeOf } from "./sources.ts";
import { type Float, widestFloat } from "./uniforms.ts";
import { valueTypeOf } from "./value-types.ts";

/** Statements that give the names the position of the piece's element `n`. */
function positionText(kernel: GeneratedKernel, names: readonly string[], { origin, extents }: Piece): string {
  const pass = (value: number): string => kernel.scalar({ type: "i32", value });
  let text = "";
  let rest = "n";
  for (let axis = extents.length - 1; axis >= 0; axis--) {
    const first = origin ? `${pass(origin[axis])} + ` : "";
    if (axis === 0) return `${text}    const ${names[0]} = ${first}${rest};\n`;
    const extent = pass(extents[axis]);
    text += `    const ${names[axis]} = ${first}${rest} % ${extent}, outer${axis} = Math.trunc(${rest} / ${extent});\n`;
    rest = `outer${axis}`;
  }
  return text;
}

/** What an algorithm reads. */
export class Sequence {
  readonly call: string;
  readonly operand: Operand;
  readonly shape: readonly number[];
  readonly found: Survey;
  /** The default float type. */
  readonly float: Float;
  readonly #hasFloatView: boolean;

  /** `output` counts towards the default float type, as the input's views do. */
  constructor(call: string, operand: Operand, shape: readonly number[], output?: ElementType) {
    this.call = call;
    this.operand = operand;
    this.shape = shape;
    this.found = survey(operand);
    const ofInputs = floatOfViews([], this.found);
    const ofViews = output === undefined ? ofInputs : widestFloat(output, ofInputs);
    const chosen = operand instanceof Mapped ? this.found.callees.get(operand)?.options.float : undefined;
    this.float = chosen ?? ofViews ?? "f64";
    this.#hasFloatView = ofViews !== undefined;
  }

  /** The options of a kernel that reads it, and calls one more function. */
  options(callee?: Callee): KernelOptions {
    const callees = this.found.callees.values();
    const { name, math, warpSize } = sharedOptions(this.call, callee ? [...callees, callee] : callees);
    return { name, math, warpSize, float: this.float };
  }

  valueType(): ValueType {
    if (isView(this.operand)) return valueTypeOf(this.operand.type);
    const kernel = new GeneratedKernel();
    const body = `  const read = ${this.reader(kernel, wholeOf(this.shape))};\n  return read(acc.blockIdx.x);`;
    return kernel.typeReturnedBy(`${body} // what your function returns`, this.options());
  }

  /**
   * A function `(n)` that gives element `n` of the piece. With an axis, the piece is one of the other dimensions,
   * and the function is `(n, along)`.
   */
  reader(kernel: GeneratedKernel, piece: Piece, axis?: number): string {
    const joins = axis === undefined && !piece.origin;
    const loops = joins ? loopsFor(this.shape, [], this.found, false) : loopPerAxis(this.shape);
    const fusion = new Fusion(kernel, loops, this.found, this.#hasFloatView);
    const names = fusion.position.filter((_, loop) => loop !== axis);
    const position = positionText(kernel, names, joins ? wholeOf(loops.extents) : piece);
    const value = fusion.expressionFor(this.operand, this.float);
    const parameters = axis === undefined ? "n" : `n, ${fusion.position[axis]}`;
    return `(${parameters}) => {\n${position}${fusion.statements}    return ${value};\n  }`;
  }
}

export const sequenceOf = (call: string, view: StridedView): Sequence => new Sequence(call, view, view.shape);

/** Checks what a user passed as an input. Without `shape`, it must have one of its own. */
export function checkSequence(call: string, input: unknown, output?: ElementType, shape?: readonly number[]): Sequence {
  const operand = checkInput(input, `The input of ${call}`);
  const own = shapeOf(operand) ?? shape;
  if (!own) {
    throw new UsageError(
      "bad-input",
      `The input of ${call} is a single value, so nothing tells how many elements there are. Pass a view, or a ` +
        "source such as map(() => 1, indices(n)).",
    );
  }
  if (shape && !sameShape(own, shape)) {
    throw new UsageError(
      "shape-mismatch",
      `The input of ${call} has shape ${show(own)}, but the output has ${show(shape)}. Make them equal with subView, ` +
        "transposed or reshape.",
    );
  }
  return new Sequence(call, operand, own, output);
}

/** A function `(n, value)` that stores in element `n`, or does `action` to that index of its row. */
export function writer(
  kernel: GeneratedKernel,
  view: StridedView,
  action = (row: string, index: string): string => `${row}[${index}] = value`,
): string {
  const loops = joinedLoops(view.shape, [view.pitches]);
  const pitches = stepsIn(loops, view.pitches, sizeOf(view.type));
  const name = kernel.view(view.relaid(view.byteOffset, [...loops.extents], pitches), true);
  const names = loops.extents.map((_, loop) => `i${loop}`);
  const row = names.slice(0, -1).reduce((text, index) => `${text}[${index}]`, name);
  const position = positionText(kernel, names, wholeOf(loops.extents));
  return `(n, value) => {\n${position}    ${action(row, names[names.length - 1])};\n  }`;
}
