// WebAssembly's binary format.
import { MOST_PAGES } from "./abi.ts";
import { type Code, op, unsigned } from "./opcodes.ts";

export const VALUE_TYPES = { i32: 0x7f, i64: 0x7e, f32: 0x7d, f64: 0x7c, v128: 0x7b } as const;
export type ValueType = keyof typeof VALUE_TYPES;

/** The type of a block that leaves nothing on the stack. */
export const NO_RESULT = 0x40;

export interface BranchHint {
  /** The place of an `if` in the function's instructions. */
  readonly at: number;
  readonly taken: boolean;
}

export interface WasmFunction {
  readonly name: string;
  readonly parameters: readonly ValueType[];
  readonly results: readonly ValueType[];
  /** Those that follow the parameters. */
  readonly locals: readonly ValueType[];
  readonly instructions: Code;
  readonly hints?: readonly BranchHint[];
}

/** The function `env.report(index, count)` is imported first, so it is function 0. */
export const REPORT_FUNCTION = 0;

export function append(bytes: number[], code: Code): number[] {
  if (typeof code === "number") bytes.push(code);
  else for (let index = 0; index < code.length; index++) append(bytes, code[index]);
  return bytes;
}

const list = (items: readonly Code[]): Code => [unsigned(items.length), items];
const sized = (code: Code): Code => list(append([], code));
const text = (name: string): Code => list([...new TextEncoder().encode(name)]);
const types = (names: readonly ValueType[]): Code => list(names.map((name) => VALUE_TYPES[name]));
const signature = (parameters: readonly ValueType[], results: readonly ValueType[]): Code => [
  0x60,
  types(parameters),
  types(results),
];

const MAGIC_AND_VERSION = [0, 0x61, 0x73, 0x6d, 1, 0, 0, 0];
const SECTIONS = { custom: 0, type: 1, import: 2, function: 3, export: 7, code: 10 };
const section = (name: keyof typeof SECTIONS, ...content: Code[]): Code => [SECTIONS[name], sized(content)];

/** A module that exports each function by its name, and imports `env.report` and `env.memory`. */
export function encodeModule(functions: readonly WasmFunction[], isShared: boolean, title = ""): Uint8Array {
  const declarations = functions.map(({ locals }) => append([], list(locals.map((type) => [1, VALUE_TYPES[type]]))));
  const hintsOf = ({ hints = [] }: WasmFunction, n: number): Code => [
    n + 1,
    list(hints.map(({ at, taken }) => [unsigned(declarations[n].length + at), 1, Number(taken)])),
  ];
  const imports = [
    [text("env"), text("report"), 0, 0],
    [text("env"), text("memory"), 2, isShared ? 3 : 1, 1, unsigned(MOST_PAGES)],
  ];
  const signatures = functions.map(({ parameters, results }) => signature(parameters, results));
  const bodies = functions.map(({ instructions }, n) => sized([declarations[n], instructions, op("end")]));
  const module = [
    MAGIC_AND_VERSION,
    section("type", list([signature(["i32", "i32"], []), ...signatures])),
    section("import", list(imports)),
    section("function", list(functions.map((_, n) => n + 1))),
    section("export", list(functions.map(({ name }, n) => [text(name), 0, n + 1]))),
    section("custom", text("metadata.code.branch_hint"), list(functions.map(hintsOf))),
    section("code", list(bodies)),
    // Profilers show the first function under this name.
    section("custom", text("name"), 1, sized(list([[1, text(title)]]))),
  ];
  return Uint8Array.from(append([], module));
}
