// One row on its data: on a device, in C, and in plain JavaScript.
import koffi from "koffi";
import { type Device, kernel } from "warpweft";
import { buildC } from "../peers/compilers.ts";
import { memoryFunctions } from "../peers/native.ts";
import { fillRandom, queued, type Runner } from "../workload.ts";
import type { Row, Values } from "./row.ts";

const RANDOM = {
  f32: (n: number) => fillRandom(new Float32Array(n)),
  f64: (n: number) => fillRandom(new Float64Array(n)),
  i32: (n: number) => fillRandom(new Int32Array(n), 0, 1000),
  i8: (n: number) => fillRandom(new Int8Array(n), -128, 128),
  u8: (n: number) => fillRandom(new Uint8Array(n), 0, 256),
};

interface Tensor {
  readonly values: Values;
  readonly shape: readonly number[];
}

export interface Problem {
  readonly row: Row;
  readonly sizes: readonly number[];
  readonly data: readonly (Tensor | number)[];
}

export function problemOf(row: Row, sizes: readonly number[]): Problem {
  const data = row.arguments(...sizes).map((shape, n) => {
    if (typeof shape === "number") return shape;
    if (ArrayBuffer.isView(shape)) return { shape: [shape.length], values: shape };
    const { type } = row.signature[n] as { type: keyof typeof RANDOM };
    return { shape, values: RANDOM[type](shape.reduce((a, b) => a * b)) };
  });
  return { row, sizes, data };
}

const eachTensor = <T>({ data }: Problem, make: (tensor: Tensor) => T): (T | number)[] =>
  data.map((one) => (typeof one === "number" ? one : make(one)));

function stepping<T>({ steps = 1 }: Row, args: readonly T[], step: (...args: T[]) => unknown): () => void {
  const turns = [args, [args[1], args[0], ...args.slice(2)]];
  return () => {
    for (let n = 0; n < steps; n++) step(...turns[n % 2]);
  };
}

export function onDevice(problem: Problem, device: Device): Runner {
  const { row, sizes, data } = problem;
  const queue = device.createQueue();
  const args = eachTensor(problem, ({ values, shape }) => device.from(values, shape as [number])) as never[];
  const compiled = kernel(row.signature, row.body, row.options);
  const grid = { elements: row.elements?.(...sizes) ?? (data[0] as Tensor).shape };
  const step = (...views: never[]) => (row.call ? row.call(queue, ...views) : queue.launch(compiled, grid, ...views));
  return queued(queue, stepping(row, args, step), () => queue.read(args[0]) as Promise<Values>);
}

export async function inC(problem: Problem, file: string, name: string): Promise<Runner> {
  const { row, sizes, data } = problem;
  const { place, copy } = await memoryFunctions();
  const types = [...data.map((one) => (typeof one === "number" ? "int" : "void *")), ...sizes.map(() => "long")];
  const call = koffi.load(await buildC(`everyday/rows/${file}.c`)).func(name, "void", types);
  const args = eachTensor(problem, ({ values }) => place(values));
  const result = (): Values => {
    const host = (data[0] as Tensor).values.slice();
    copy(host, args[0], host.byteLength);
    return host;
  };
  return { run: stepping(row, [...args, ...sizes], call), result };
}

/** Arrays of typed rows, which can be indexed as a view is. */
function nested(values: Values, shape: readonly number[]): object {
  if (shape.length === 1) return values;
  const size = values.length / shape[0];
  const part = (_: unknown, n: number): object => nested(values.subarray(n * size, (n + 1) * size), shape.slice(1));
  return Object.assign(Array.from({ length: shape[0] }, part), { shape });
}

/** The kernel's own text, with counted loops in place of `acc.elements`. */
function withPlainLoops(body: Row["body"]): (...args: unknown[]) => void {
  const loops = (_: string, indices: string, box: string): string =>
    indices
      .split(",")
      .map((index, axis) => `for (let ${index} = 0, end = [${box}].flat()[${axis}]; ${index} < end; ${index}++)`)
      .join(" ");
  const text = String(body).replace(/for ?\(const ?\[?([\w, ]+?)\]? ?of acc\.elements\((.*?)\)\)/g, loops);
  return new Function(`return { ${text} }.body`)();
}

export function inJavaScript(problem: Problem): Runner {
  const copies = eachTensor(problem, ({ values, shape }) => ({ values: values.slice(), shape }));
  const args = copies.map((one) => (typeof one === "number" ? one : nested(one.values, one.shape)));
  const body = withPlainLoops(problem.row.body);
  const acc = { atomicAdd: (cells: Values, at: number, value: number) => (cells[at] += value) };
  return { run: stepping(problem.row, args, body.bind(undefined, acc)), result: () => (copies[0] as Tensor).values };
}
