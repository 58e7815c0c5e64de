// A kernel that an algorithm writes for one call: its parameters, their values, and what it uses.
import { type ElementType, typeName } from "../core/element-types.ts";
import { kernelFromText } from "../language/compile.ts";
import { type Kernel, type KernelOptions, type Parameter, readonlyView, view } from "../language/index.ts";
import { returnedType, type ValueType } from "../language/returned-type.ts";
import type { Grid, Queue } from "../runtime/api.ts";
import type { StridedView } from "../runtime/view.ts";
import type { AnyFunction, Callee } from "./functions.ts";
import { Memo } from "./memo.ts";
import type { Argument, Uniform } from "./uniforms.ts";

/** By all but the body, of which the key has only the length: comparing a long text is far cheaper than hashing it. */
const kernels = new Memo<{ readonly body: string; readonly kernel: Kernel }[]>(512);
const returnedTypes = new WeakMap<Kernel, ValueType>();

interface Declared {
  readonly name: string;
  readonly type: ElementType;
  /** A scalar has none. */
  readonly rank?: number;
  readonly writable?: boolean;
}

const parameterOf = ({ type, rank, writable }: Declared): Parameter =>
  rank === undefined ? type : writable ? view(type, rank) : readonlyView(type, rank);

/** Each method that adds something returns its name in the kernel's text. */
export class GeneratedKernel {
  readonly #parameters: Declared[] = [];
  readonly #arguments: (StridedView | Uniform)[] = [];
  readonly #uses: [name: string, value: AnyFunction | ElementType][] = [];
  /** With the body and the options, this tells one kernel from another. */
  #key = "";

  scalar({ type, value }: Argument): string {
    this.#key += `${type},`;
    return this.#declare({ name: `value${this.#parameters.length}`, type }, value);
  }

  /** A statement that gives these names to `i32` arguments. */
  integers(values: Readonly<Record<string, number>>): string {
    let text = "";
    for (const name of Object.keys(values)) {
      text += `${text ? "," : "  const"} ${name} = ${this.scalar({ type: "i32", value: values[name] })}`;
    }
    return `${text};`;
  }

  view(argument: StridedView, writable: boolean): string {
    const { type, rank } = argument;
    const name = `${writable ? "out" : "input"}${this.#parameters.length}`;
    this.#key += `${name}${rank}${typeName(type)},`;
    return this.#declare({ name, type, rank, writable }, argument);
  }

  type(type: ElementType): string {
    if (typeof type === "string") return `"${type}"`;
    const name = `Type${this.#uses.length}`;
    this.#key += `${name}${typeName(type)},`;
    this.#uses.push([name, type]);
    return name;
  }

  /** A user's function. */
  callee({ fn, id }: Callee): string {
    this.#key += `#${id},`;
    return this.builtIn(`fn${this.#uses.length}`, fn);
  }

  /** One of the library's functions, which its name alone must identify. */
  builtIn(name: string, fn: AnyFunction): string {
    this.#uses.push([name, fn]);
    return name;
  }

  /** Indices in `body` itself are not checked: the caller has seen to them. Those in the functions it calls are. */
  launch(queue: Queue, grid: Grid, body: string, options: KernelOptions): void {
    queue.launch(this.#kernel(body, options), grid, ...(this.#arguments as never[]));
  }

  /** The type of what `body` returns. Nothing is run. */
  typeReturnedBy(body: string, options: KernelOptions): ValueType {
    const kernel = this.#kernel(body, options);
    const type = returnedTypes.get(kernel) ?? returnedType(kernel);
    returnedTypes.set(kernel, type);
    return type;
  }

  #kernel(body: string, options: KernelOptions): Kernel {
    const { name, float, math, warpSize } = options;
    const similar = kernels.get(`${this.#key}${body.length} ${float}${math}${warpSize} ${name}`, () => []);
    for (const known of similar) if (known.body === body) return known.kernel;

    const text = `(acc, ${this.#parameters.map((parameter) => parameter.name).join(", ")}) => {\n${body}\n}`;
    const uses = Object.fromEntries(this.#uses);
    const kernel = kernelFromText(this.#parameters.map(parameterOf), text, uses, { ...options, trusted: true });
    similar.push({ body, kernel });
    return kernel;
  }

  #declare(parameter: Declared, argument: StridedView | Uniform): string {
    this.#parameters.push(parameter);
    this.#arguments.push(argument);
    return parameter.name;
  }
}
