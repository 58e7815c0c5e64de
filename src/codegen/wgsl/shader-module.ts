// A WGSL module while it is being written: its names, its declarations, and what the driver must bind.
import { roundUp } from "../../core/element-types.ts";
import { elementCount } from "../../core/shapes.ts";
import type { Program } from "../../ir/nodes.ts";
import type { LaunchFacts } from "../facts.ts";
import { atom, type Expression } from "../gpu/syntax.ts";
import { type Binding, COVERING_THREADS, type Parameter, SHARED_GRANULE_BYTES, type WgslMachine } from "./abi.ts";
import { LIBRARY } from "./library.ts";

/** Identifiers that recall the user's own. None of WGSL's many reserved words is one letter, or ends as these do. */
class WgslNames {
  readonly #counts = new Map<string, number>();

  fresh(wanted = ""): string {
    const stem = wanted
      .slice(0, 40)
      .replace(/[^A-Za-z\d]+/g, "_")
      .replace(/^(ww_|[\d_])+|(_\d*)+$/g, "")
      .replace(/^ww$/, "w");
    const count = (this.#counts.get(stem) ?? 0) + 1;
    this.#counts.set(stem, count);
    if (stem === "") return `t${count}`;
    return count > 1 ? `${stem}_${count}` : stem.length === 1 ? stem : `${stem}_`;
  }
}

export const indented = (lines: readonly string[]): string[] => lines.map((line) => `  ${line}`);

export const functionText = (head: string, body: readonly string[]): string =>
  [`${head} {`, ...indented(body), "}"].join("\n");

export class ShaderModule {
  readonly program: Program;
  readonly facts: LaunchFacts;
  readonly target: WgslMachine;
  /** One for all functions, as they see what the module declares. */
  readonly names = new WgslNames();
  readonly bindings: Binding[] = [];
  usesSubgroups = false;
  sharedBytes = 0;
  readonly #parameters = new Map<string, { parameter: Parameter; name: string; type: string }>();
  readonly #variables: string[] = [];
  readonly #definitions = new Map<string, string>();

  constructor(program: Program, facts: LaunchFacts, target: WgslMachine) {
    this.program = program;
    this.facts = facts;
    this.target = target;
    this.#parameters.set("zero", { parameter: { of: "zero" }, name: "zero", type: "u32" });
  }

  /** Those of a workgroup. */
  get threads(): number {
    return this.facts.covers ? COVERING_THREADS : elementCount(this.program.blockDim);
  }

  get parameters(): Parameter[] {
    return [...this.#parameters.values()].map(({ parameter }) => parameter);
  }

  parameter(parameter: Parameter, wanted: string | undefined, type = "u32"): Expression {
    const key = JSON.stringify(parameter);
    if (!this.#parameters.has(key)) this.#parameters.set(key, { parameter, name: this.names.fresh(wanted), type });
    return atom(`ww.${this.#parameters.get(key)!.name}`);
  }

  bind(binding: Binding, name: string, element: string): void {
    const access = binding.writable ? "read_write" : "read";
    const number = this.bindings.push(binding);
    this.#variables.push(`@group(0) @binding(${number}) var<storage, ${access}> ${name}: array<${element}>;`);
  }

  declare(text: string): void {
    this.#variables.push(text);
  }

  declareShared(name: string, type: string, bytes: number): void {
    this.sharedBytes += roundUp(bytes, SHARED_GRANULE_BYTES);
    this.declare(`var<workgroup> ${name}: ${type};`);
  }

  /** Makes sure that `name` is defined, and returns it. */
  define(name: string, text: () => string | undefined): string {
    if (!this.#definitions.has(name)) this.#definitions.set(name, "").set(name, text() ?? "");
    return name;
  }

  /** All that stands before `entry`, with the functions of the library that anything names. */
  preamble(entry: string): string[] {
    const include = (text: string): void => {
      for (const [name] of text.matchAll(/\bww_\w+/g)) {
        if (!LIBRARY.has(name) || this.#definitions.has(name)) continue;
        this.#definitions.set(name, LIBRARY.get(name)!);
        include(LIBRARY.get(name)!);
      }
    };
    for (const text of [entry, ...this.#definitions.values()]) include(text);
    const members = [...this.#parameters.values()].map(({ name, type }) => `${name}: ${type},`);
    return [
      this.usesSubgroups ? "enable subgroups;\ndiagnostic(off, subgroup_uniformity);" : "",
      functionText("struct ww_Arguments", members),
      ["@group(0) @binding(0) var<uniform> ww: ww_Arguments;", ...this.#variables].join("\n"),
      ...this.#definitions.values(),
    ].filter((text) => text !== "");
  }
}
