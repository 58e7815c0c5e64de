// What a kernel's body finds around it: its arguments, its memories and its place in the grid.
import { leavesOf, roundUp, type ScalarType, sizeOf } from "../../core/element-types.ts";
import { elementCount } from "../../core/shapes.ts";
import type {
  ArgumentMemory,
  ArrayMemory,
  Dim3,
  Memory,
  Place,
  Position,
  Statement,
  TableMemory,
  Variable,
} from "../../ir/nodes.ts";
import { memoriesOf } from "../../ir/walk.ts";
import { type LaunchFacts, PACK_BYTES } from "../facts.ts";
import { atom, binary, cast, type Expression, subscript, unary } from "../gpu/syntax.ts";
import { MOST_THREADS_ALONG_Z, type Parameter } from "./abi.ts";
import { fromBits } from "./expressions.ts";
import type { CNames } from "./names.ts";
import type { TranslationUnit } from "./translation-unit.ts";

/** An array in C, and how a memory's indices and bytes map to its own. */
interface Layout {
  readonly array: Expression;
  readonly element: ScalarType;
  readonly steps: readonly (number | Expression)[];
  readonly wide: boolean;
}

interface Declared {
  readonly parameter: Parameter;
  readonly text: string;
  readonly name: Expression;
}

const ORDER: readonly Parameter["of"][] = [
  "view",
  "offset",
  "extent",
  "pitch",
  "scalar",
  "gridDim",
  "firstBlock",
  "locals",
  "fault",
  "faultOffset",
  "log",
  "kernelId",
];

const rankOf = (parameter: Parameter): number[] => [
  "view" in parameter ? parameter.view : 2 ** 20,
  ORDER.indexOf(parameter.of),
  "axis" in parameter ? parameter.axis : "index" in parameter ? parameter.index : 0,
];

const denseSteps = (shape: readonly number[]): number[] => shape.map((_, axis) => elementCount(shape.slice(axis + 1)));
const bytesOf = ({ shape, element }: ArrayMemory): number => roundUp(elementCount(shape) * sizeOf(element), 4);

/** Of one thread. */
export const localBytesOf = (body: readonly Statement[]): number =>
  memoriesOf(body).reduce((sum, memory) => sum + (memory.space === "local" ? bytesOf(memory) : 0), 0);

/** C has no constant expression for NaN and the infinities that all three dialects take. */
const isKeptAsBits = ({ values }: TableMemory): boolean =>
  values.some((x) => typeof x === "number" && !Number.isFinite(x));

function bitsOfFloat(type: ScalarType, value: number): bigint {
  if (type === "f32") return BigInt(new Uint32Array(Float32Array.of(value).buffer)[0]);
  return new BigUint64Array(Float64Array.of(value).buffer)[0];
}

export class Environment {
  /** The block as the hardware sees it. */
  readonly blockDim: Dim3;
  /** What a block's local arrays take of their buffer. */
  bufferedBytes = 0;
  readonly #buffersLocals: boolean;
  readonly #unit: TranslationUnit;
  readonly #facts: LaunchFacts;
  readonly #names: CNames;
  /** Views through which no thread hears from another. */
  readonly #isPrivate: (view: ArgumentMemory) => boolean;
  readonly #parameters = new Map<string, Declared>();
  readonly #layouts = new Map<Memory, Layout>();
  readonly #declarations: string[] = [];
  readonly #shared: { readonly memory: ArrayMemory; readonly name: string }[] = [];

  constructor(
    unit: TranslationUnit,
    facts: LaunchFacts,
    names: CNames,
    isPrivate: (view: ArgumentMemory) => boolean,
    buffersLocals = false,
  ) {
    this.#buffersLocals = buffersLocals;
    this.#unit = unit;
    this.#facts = facts;
    this.#names = names;
    this.#isPrivate = isPrivate;
    const { blockDim } = unit.program;
    // OpenCL does not say how subgroups lie in a block of several dimensions.
    const isFlat = unit.dialect.isOpenCl || blockDim[2] > MOST_THREADS_ALONG_Z;
    this.blockDim = isFlat ? [elementCount(blockDim), 1, 1] : blockDim;
  }

  /** The parameters that have been asked for, in the order of the signature. */
  get parameters(): Declared[] {
    return [...this.#parameters.values()].sort((a, b) => {
      const other = rankOf(b.parameter);
      return rankOf(a.parameter).reduce((order, rank, n) => order || rank - other[n], 0);
    });
  }

  isOnHost(memory: Memory): boolean {
    return memory.space === "argument" && this.#facts.views[this.#unit.program.views.indexOf(memory)].onHost === true;
  }

  get sharedBytes(): number {
    return this.#shared.reduce((sum, { memory }) => sum + bytesOf(memory), 0);
  }

  parameter(parameter: Parameter, wanted: string | undefined, type?: string): Expression {
    const key = JSON.stringify(parameter);
    if (!this.#parameters.has(key)) {
      const name = this.#names.fresh(wanted);
      const declared =
        parameter.type === "pointer"
          ? `${this.#unit.dialect.spaces.argument}u32*`
          : parameter.type === "bool"
            ? "i32"
            : this.#unit.type(parameter.type);
      this.#parameters.set(key, { parameter, text: `${type ?? declared} ${name}`, name: atom(name) });
    }
    return this.#parameters.get(key)!.name;
  }

  /** Where this launch's fault is recorded, or the log. */
  reportBuffer(of: "fault" | "log"): Expression {
    const buffer = this.parameter({ of, type: "pointer" }, `${of}_buffer`);
    if (of === "log" || !this.#unit.dialect.isOpenCl) return buffer;
    return binary(buffer, "+", this.parameter({ of: "faultOffset", type: "u32" }, "fault_offset"));
  }

  /** A scalar argument, or an extent. */
  argument(operand: Variable): Expression {
    const { scalars, views } = this.#unit.program;
    const index = scalars.indexOf(operand);
    if (index >= 0) return this.parameter({ of: "scalar", type: operand.type, index }, scalars[index].name);
    const view = views.findIndex(({ extents }) => extents.includes(operand));
    const { name, extents } = views[view];
    const axis = extents.indexOf(operand);
    return this.parameter(
      { of: "extent", type: "i32", view, axis },
      `${name}_${extents.length === 1 ? "length" : `shape${axis}`}`,
    );
  }

  /** This thread's linear index in its block, a `u32`. */
  thread(): Expression {
    const steps = denseSteps(this.blockDim.toReversed()).toReversed();
    const terms = [2, 1, 0]
      .filter((axis) => axis === 0 || this.blockDim[axis] > 1)
      .map((axis) => {
        const index = this.#builtIn("threadIdx", axis);
        return steps[axis] === 1 ? index : binary(index, "*", atom(`${steps[axis]}u`));
      });
    return terms.reduce((sum, term) => binary(sum, "+", term));
  }

  position(position: Position): Expression {
    return fromBits(this.#unit, "i32", this.#unsignedPosition(position));
  }

  #builtIn(of: "threadIdx" | "blockIdx" | "blockDim" | "gridDim", axis: number): Expression {
    return atom(this.#unit.dialect.position(of, axis));
  }

  #unsignedPosition({ of, axis }: Position): Expression {
    const { blockDim, warpSize } = this.#unit.program;
    const { large, covers } = this.#facts;
    const ofSlice = (name: "gridDim" | "firstBlock"): Expression =>
      cast("u32", this.parameter({ of: name, type: "i32", axis }, `${name}_${"xyz"[axis]}`));
    switch (of) {
      case "lane":
      case "warpIndex":
        return binary(this.thread(), of === "lane" ? "%" : "/", atom(`${warpSize}u`));
      case "gridDim":
        return large ? ofSlice(of) : this.#builtIn(of, axis);
      case "blockIdx": {
        const block = large ? binary(ofSlice("firstBlock"), "+", this.#builtIn(of, axis)) : this.#builtIn(of, axis);
        if (!covers) return block;
        return binary(binary(block, "*", this.#builtIn("blockDim", axis)), "+", this.#builtIn("threadIdx", axis));
      }
      case "threadIdx": {
        if (this.blockDim[0] === blockDim[0]) return this.#builtIn(of, axis);
        const below = binary(this.thread(), "/", atom(`${elementCount(blockDim.slice(0, axis))}u`));
        return binary(axis === 0 ? this.thread() : below, "%", atom(`${blockDim[axis]}u`));
      }
    }
  }

  /** The scalar at a place, as something to assign to. `as` names another type to read there. */
  scalarAt(place: Place, indices: readonly Expression[], as?: string): Expression {
    const { memory, offset, arrays = [] } = place;
    const { array, element, steps, wide = false } = this.#layoutOf(memory);
    const terms = indices.flatMap((index, axis) => {
      const step = steps[axis] ?? arrays[axis - steps.length].pitch / sizeOf(element);
      if (step === 0 || index.text === "0") return [];
      if (typeof step === "number" && /^\d+$/.test(index.text) && !wide) return [atom(`${Number(index.text) * step}`)];
      const scaled = typeof step === "number" ? atom(`${step}`) : step;
      return [step === 1 ? index : binary(wide ? cast("i64", index) : index, "*", scaled)];
    });
    if (offset > 0 || terms.length === 0) terms.push(atom(`${offset / sizeOf(element)}`));
    const scalar = subscript(
      array,
      terms.reduce((sum, term) => binary(sum, "+", term)),
    );
    if (memory.space === "table") return element === place.type ? scalar : fromBits(this.#unit, memory.element, scalar);
    if (memory.space !== "argument" || (element === place.type && !as)) return scalar;
    const pointer = this.#pointerTo(memory, as ?? this.#elementType(place.type));
    return unary("*", { ...cast(pointer, unary("&", scalar)), level: 0 });
  }

  /** What the kernel's body starts with. */
  prologue(): string[] {
    const { dialect } = this.#unit;
    const alignment = ({ memory }: { memory: ArrayMemory }): number =>
      Math.min(bytesOf(memory) & -bytesOf(memory) || PACK_BYTES, PACK_BYTES);
    let offset = 0;
    // In this order they need no padding, and yet each is aligned for the widest load that its size allows.
    const shared = this.#shared
      .toSorted((a, b) => alignment(b) - alignment(a))
      .map(({ memory, name }) => {
        const type = this.#unit.storedType(memory.element);
        if (dialect.isOpenCl)
          return `${dialect.spaces.shared}${type} ${name}[${Math.max(1, elementCount(memory.shape))}];`;
        this.#unit.define("ww_shared", () => `extern __shared__ __align__(${PACK_BYTES}) unsigned char ww_shared[];`);
        offset += bytesOf(memory);
        return `${type}* const ${name} = (${type}*)(ww_shared + ${offset - bytesOf(memory)});`;
      });
    return [...this.#ownLocals(), ...this.#declarations, ...shared];
  }

  /** Where this block's part of the buffer starts, and this thread's place in the block, whatever their shapes. */
  #ownLocals(): string[] {
    if (this.bufferedBytes === 0) return [];
    const buffer = this.#localsBuffer().text;
    const block = "(blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x";
    return [
      `u8* const ww_locals = ${buffer} + (u64)(${block}) * ${this.bufferedBytes}u;`,
      "const u32 ww_thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;",
    ];
  }

  #localsBuffer(): Expression {
    return this.parameter({ of: "locals", type: "pointer" }, "locals_buffer", `u8* ${this.#unit.dialect.restrict}`);
  }

  #layoutOf(memory: Memory): Layout {
    if (!this.#layouts.has(memory)) {
      this.#layouts.set(memory, memory.space === "argument" ? this.#layOutView(memory) : this.#layOutArray(memory));
    }
    return this.#layouts.get(memory)!;
  }

  /** Views of different types may share bytes, which C's compilers otherwise take to be impossible. */
  #elementType(type: ScalarType): string {
    const name = this.#unit.storedType(type);
    if (!this.#facts.aliased) return name;
    return this.#unit.define(`ww_any_${name}`, () => `typedef ${name} __attribute__((may_alias)) ww_any_${name};`);
  }

  #pointerTo({ writable }: ArgumentMemory, type: string): string {
    return `${this.#unit.dialect.spaces.argument}${writable ? "" : "const "}${type}*`;
  }

  #layOutView(memory: ArgumentMemory): Layout {
    const { dialect, program } = this.#unit;
    const view = program.views.indexOf(memory);
    const { pitches, wide = false, aligned } = this.#facts.views[view];
    const [first, ...others] = leavesOf(memory.element);
    const element = others.every(({ type }) => type === first.type) ? first.type : "u8";
    const pointer = this.#pointerTo(memory, this.#elementType(element));
    const restrict = this.#isPrivate(memory) ? ` ${dialect.restrict}` : "";

    const parameter: Parameter = { of: "view", type: "pointer", view };
    let array: Expression;
    if (dialect.isOpenCl) {
      const buffer = this.parameter(parameter, `${memory.name}_buffer`, this.#pointerTo(memory, "u8") + restrict);
      const offset = this.parameter({ of: "offset", type: "i64", view }, `${memory.name}_offset`);
      array = atom(this.#names.fresh(memory.name));
      this.#declarations.push(`${pointer} const ${array.text} = (${pointer})(${buffer.text} + ${offset.text});`);
    } else {
      array = this.parameter(parameter, memory.name, pointer + restrict);
      // The compiler can then move a struct's fields together.
      if (aligned && others.length > 0) {
        this.#declarations.push(`${array.text} = (${pointer})__builtin_assume_aligned(${array.text}, ${PACK_BYTES});`);
      }
    }
    const unit = sizeOf(element);
    const steps = pitches.map((pitch, axis) => {
      if (pitch !== null) return Math.trunc(pitch / unit);
      return this.parameter(
        { of: "pitch", type: wide ? "i64" : "i32", view, axis, unit },
        `${memory.name}_pitch${axis}`,
      );
    });
    return { array, element, steps, wide };
  }

  #layOutArray(memory: ArrayMemory | TableMemory): Layout {
    const steps = denseSteps(memory.shape);
    if (memory.space === "table") return { ...defineTable(this.#unit, memory), steps, wide: false };
    const name = this.#names.fresh(memory.name);
    const length = Math.max(1, elementCount(memory.shape));
    if (memory.space === "local" && this.#buffersLocals) {
      // The threads' elements are interleaved, as on the stack, so that a warp's accesses at one index coalesce.
      const [threads, type] = [elementCount(this.blockDim), this.#unit.storedType(memory.element)];
      this.#localsBuffer();
      this.#declarations.push(`${type}* const ${name} = (${type}*)(ww_locals + ${this.bufferedBytes}) + ww_thread;`);
      this.bufferedBytes += roundUp(threads * bytesOf(memory), PACK_BYTES);
      return { array: atom(name), element: memory.element, steps: steps.map((step) => step * threads), wide: false };
    }
    if (memory.space === "shared") this.#shared.push({ memory, name });
    else this.#declarations.push(`${this.#unit.storedType(memory.element)} ${name}[${length}];`);
    return { array: atom(name), element: memory.element, steps, wide: false };
  }
}

function defineTable(unit: TranslationUnit, table: TableMemory): Pick<Layout, "array" | "element"> {
  const asBits = isKeptAsBits(table);
  const element = !asBits ? table.element : table.element === "f32" ? "u32" : "u64";
  const name = unit.define(unit.nameOfTable(table), () => {
    const values = table.values.map(
      (value) => unit.literal(element, asBits ? bitsOfFloat(table.element, value as number) : value).text,
    );
    const rows = (values.join(", ") || "0").replace(/(.{80,}?,) /g, "$1\n  ");
    return `${unit.dialect.spaces.table}${unit.storedType(element)} ${unit.nameOfTable(table)}[] = {\n  ${rows}\n};`;
  });
  return { array: atom(name), element };
}
