// Kernel texts that pay no heed to the kernel language: from JavaScript's grammar, from libraries, and from both mixed.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { parse } from "acorn";
import { transformSync } from "esbuild";
import { isFunctionNode, mapChildren } from "../../src/language/syntax/parse.ts";

/** The kernel's parameters after `acc`. The names in capitals come through `uses`. */
export const PARAMETERS = "x, u, m, ps, big, one, f, n, b, flag, s, K";

const words = (text: string) => text.split(/\s+/);
const LOCALS = words("p q r t");
const VALUES =
  words(`x u m ps big one f n b flag s K acc acc.warp acc.math acc.threadIdx acc.threadIdx.x Math Number BigInt
  x[0] x[n] u[1] m[0] m[n][1] ps[0] ps[n].x big[0] one.value x.length m.shape ps.type f n n f n/3 u[0]-1 [n,f] [1,2,3,4,5,6]
  [] ({}) ({x:f,y:1}) [[n],[2]] acc.local("i32",4) acc.shared("f32",[2,2]) acc.elements(n) acc.complex(f,1) acc.random(1,n)
  ((v)=>v) TABLE BYTES RECORD POINT SQUARE ODD NONE 0 1 2 -1 -0 0.5 31 64 255 2147483647 2147483648 4294967296 1e21 1e-320
  1e400 NaN Infinity undefined null true false 0n 1n -3n 18446744073709551616n "" "x" "0" "f32" "u64" "bool" "add" "block"
  "length" "__proto__" "constructor"`);
const RARE_VALUES = words("this arguments nowhere /a/ new.target globalThis console");
const MEMBERS =
  words(`x y re length shape size type value rank subView transposed select field lane constructor toString
  __proto__ prototype call name map valueOf u32 uniform normal add pow abs PI isNaN asIntN`);
const CALLEES = [
  ...words(`elements tiles tileElements shared local syncBlock syncBlockCount syncBlockAny fence popcount ffs clz complex
    random philox print assert i32 u32 i64 u64 f32 f64 cast bitcast math.rsqrt math.fma math.erf math.copysign math.remainder
    math.clamp math.sincos warp.ballot warp.all warp.shfl warp.shflUp warp.shflXor warp.reduce warp.scan warp.activeMask`),
  ...words("Add Min Exchange Xor Inc Cas Load Store").map((name) => `atomic${name}`),
]
  .map((name) => `acc.${name}`)
  .concat(Object.getOwnPropertyNames(Math).map((name) => `Math.${name}`))
  .concat(
    words("Number BigInt Number.isNaN Number.isInteger BigInt.asUintN SQUARE m.subView m.select ps.field x.subView"),
  );
const ARITHMETIC = words("+ - * / % ** & | ^ << >> >>> && || ??");
const BINARY = [...ARITHMETIC, ...words("< <= > >= == != === !== , + - * / in instanceof")];
const UNARY = words("- + ! ~ typeof void - + ! ~ delete");

const LIBRARIES = ["decimal.js", "acorn", "pngjs/browser.js"];
const KERNEL_FILES = words("atomics blocks complex language-views lanes random warps");
const LONGEST_SAMPLE = 1500;
const LONGEST_PART = 200;

function nodesOf(root) {
  const nodes = [root];
  for (let n = 0; n < nodes.length; n++) mapChildren(nodes[n], (child) => nodes.push(child) && child);
  return nodes;
}

/** The text of each short function in a script. */
function functionsIn(script: string): string[] {
  return nodesOf(parse(script, { ecmaVersion: "latest", sourceType: "module" }))
    .filter((node) => isFunctionNode(node) && node.end - node.start < LONGEST_SAMPLE)
    .map(({ start, end }) => script.slice(start, end));
}

function harvest() {
  const { resolve } = createRequire(import.meta.url);
  const kernels = KERNEL_FILES.flatMap((name) => {
    const file = readFileSync(new URL(`../conformance/${name}.test.ts`, import.meta.url), "utf8");
    return functionsIn(transformSync(file, { loader: "ts" }).code).filter((text) => text.startsWith("(acc"));
  });
  return { kernels, functions: LIBRARIES.flatMap((name) => functionsIn(readFileSync(resolve(name), "utf8"))) };
}

export class AnyJavaScript {
  #state: number;
  readonly #samples = harvest();
  /** What has compiled becomes a part of later texts, or few would get past their first mistake. */
  readonly #accepted = { expressions: ["n"], statements: [";"] };
  #last: { pool: string[]; text: string } | undefined;

  constructor(seed: number) {
    this.#state = Math.imul(seed, 0x9e3779b9) | 1;
  }

  /** Says that the last kernel compiled. */
  accept(): void {
    if (this.#last && this.#last.text.length < LONGEST_PART) this.#last.pool.push(this.#last.text);
  }

  below(count: number): number {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return Math.floor(((this.#state >>> 0) / 2 ** 32) * count);
  }

  pick<T>(options: readonly T[]): T {
    return options[this.below(options.length)];
  }

  some(most: number, make: () => string, between = ", "): string {
    return Array.from({ length: this.below(most + 1) }, make).join(between);
  }

  value(): string {
    if (this.below(3) === 0) return this.pick(this.#accepted.expressions);
    return this.pick(this.below(3) === 0 ? LOCALS : this.below(100) === 0 ? RARE_VALUES : VALUES);
  }

  pattern(depth: number): string {
    const inner = () => this.pattern(depth - 1) + (this.below(4) ? "" : ` = ${this.expression(1)}`);
    const rest = () => (this.below(4) ? "" : `, ...${this.pick(LOCALS)}`);
    if (depth <= 0 || this.below(2)) return this.pick(LOCALS);
    return this.below(2) ? `[${inner()}, ${inner()}${rest()}]` : `{ ${this.pick(MEMBERS)}: ${inner()}${rest()} }`;
  }

  target(depth: number): string {
    const e = () => this.expression(depth - 1);
    return this.pick([
      () => this.pick(LOCALS),
      () => this.pick(LOCALS),
      () => `${this.pick(LOCALS)}.${this.pick(MEMBERS.slice(0, 4))}`,
      () => `${this.pick(LOCALS)}[${e()}]`,
      () => `(${e()})[${e()}]`,
      () => this.pick(words("x[0] m[0][n] ps[n] ps[0].x big[0] one.value")),
    ])();
  }

  expression(depth: number): string {
    if (depth <= 0 || this.below(4) === 0) return this.value();
    const e = () => this.expression(depth - 1);
    const list = () => this.some(3, () => (this.below(10) ? e() : `...${e()}`));
    const chain = () => (this.below(6) ? "" : "?.");
    return this.pick([
      () => `((${e()}) ${this.pick(BINARY)} (${e()}))`,
      () => `((${e()}) ${this.pick(BINARY)} (${e()}))`,
      () => `(${this.pick(UNARY)} (${e()}))`,
      () => `(${this.below(2) ? "flag" : e()} ? ${e()} : ${e()})`,
      () => `(flag ? ${e()} : ${e()})`,
      () => `(${e()})${chain() || "."}${this.pick(MEMBERS)}`,
      () => `(${e()})${chain()}[${e()}]`,
      () => `${this.pick(CALLEES)}(${list()})`,
      () => `${this.pick(CALLEES)}(${e()}, ${e()}, ${list()})`,
      () => `(${e()})${chain()}(${list()})`,
      () => `(${e()}).${this.pick(MEMBERS)}(${list()})`,
      () => `(${this.target(depth)} ${this.below(2) ? "" : this.pick(ARITHMETIC)}= ${e()})`,
      () => `(${this.pattern(2)} = ${e()})`,
      () => `(${this.target(depth)}${this.pick(["++", "--"])})`,
      () => `[${list()}]`,
      () =>
        `({ ${this.some(3, () => `${this.pick(["x: ", "y: ", "re: ", "0: ", "...", `[${this.value()}]: `])}${e()}`)} })`,
      () => `((${this.pattern(1)}) => ${e()})${this.below(2) ? `(${list()})` : ""}`,
      () => `(function t(${this.pattern(1)}) { ${this.statement(depth - 1)} })(${list()})`,
      () => `\`a\${${e()}}\``,
    ])();
  }

  statement(depth: number, jumps: string[] = []): string {
    const e = () => this.expression(Math.max(1, Math.min(depth, 2)));
    const inner = (...more: string[]) =>
      `${this.statement(depth - 1, [...jumps, ...more])} ${this.some(1, () => this.statement(depth - 1, [...jumps, ...more]))}`;
    const turn = () => `{ ${inner("break", "continue")} }`;
    const simple = [
      () => this.pick(this.#accepted.statements),
      () => this.pick(this.#accepted.statements),
      () => `${this.pick(LOCALS)} = ${this.value()};`,
      () => `${this.target(2)} = ${e()};`,
      () => `${this.pick(LOCALS)} = ${e()};`,
      () => `(${e()});`,
      () => `${this.below(4) ? `if (${this.below(2) ? "flag" : e()})` : ""} ${this.pick([...jumps, `return ${e()}`])};`,
    ];
    if (depth <= 0 || this.below(3) === 0) return this.pick(simple)();
    const clause = () => `case ${e()}: ${this.some(1, () => inner("break"))}`;
    return this.pick([
      () => `if (${this.below(2) ? "flag" : e()}) { ${inner()} } ${this.some(1, () => `else { ${inner()} }`)}`,
      () => `while (${this.below(2) ? "x[0]" : e()}) ${turn()}`,
      () => `do ${turn()} while (${e()});`,
      () => `for (let ${this.pattern(1)} = ${e()}; ${this.some(1, e)}; ${this.some(1, e)}) ${turn()}`,
      () => `for (${this.pick(["const", "let", ""])} ${this.pattern(1)} of ${e()}) ${turn()}`,
      () => `for (const i of ${this.pick(["acc.elements(n)", "acc.tiles(n)", "x", "TABLE"])}) ${turn()}`,
      () =>
        `switch (${e()}) { ${this.some(2, clause, " ")} ${this.some(1, () => `default: ${inner("break")}`)} ${this.some(1, clause)} }`,
      () => `l${depth}: { ${inner(`break l${depth}`)} }`,
      () => `{ ${this.pick(["let", "const"])} ${this.pattern(2)} = ${e()}; ${inner()} }`,
      () => `{ ${inner()} function ${this.pick(LOCALS)}(v) { ${this.statement(depth - 1)} } }`,
    ])();
  }

  /** The function with one of its expressions or statements replaced. */
  mutated(text: string): string {
    const script = `(${text})`;
    const nodes = nodesOf(parse(script, { ecmaVersion: "latest" })).slice(3);
    const { start, end, type } = this.pick(nodes);
    const other = this.pick(nodes.filter((node) => node.type.endsWith("Statement") === type.endsWith("Statement")));
    const invented = type.endsWith("Statement") ? this.statement(1) : this.expression(1);
    return (
      script.slice(0, start) + (this.below(2) ? invented : script.slice(other.start, other.end)) + script.slice(end)
    );
  }

  /** Calls a sample. Each name in it gets a value outside, or most would be refused at their first free name. */
  calling(sample: string, first: string[]): string {
    const text = this.below(2) ? this.mutated(sample) : sample;
    const known = new Set(words(`acc Math Number BigInt Infinity NaN undefined ${PARAMETERS.replaceAll(",", "")}`));
    const names = nodesOf(parse(`(${text})`, { ecmaVersion: "latest" })).map(({ name }) => name);
    const free = [...new Set(names)].filter((name) => name && !known.has(name) && isBindable(name));
    const likely = () => this.pick(this.below(4) ? words("x x x m ps big f n n 3") : VALUES);
    const values = [...first, ...Array.from({ length: 6 }, likely)];
    return `((${free.map((name) => `${name} = ${likely()}`)}) => { p = (${text})(${values}); })();`;
  }

  /** It need not even be JavaScript, and may throw a `SyntaxError` for that. */
  kernel(): string {
    const { kernels, functions } = this.#samples;
    const { expressions, statements } = this.#accepted;
    const note = (pool: string[], text: string) => {
      this.#last = { pool, text };
      return text;
    };
    this.#last = undefined;
    const body = this.pick([
      () => `p = ${note(expressions, this.expression(1))};`,
      () => `p = ${note(expressions, this.expression(1))};`,
      () => `p = ${note(expressions, this.expression(2))};`,
      () => note(statements, this.statement(1)),
      () => note(statements, this.statement(1)),
      () => note(statements, this.statement(2)),
      () => this.calling(this.pick(kernels), ["acc"]),
      () => this.calling(this.pick(functions), []),
    ])();
    const start = LOCALS.map((name) => `${name} = ${this.pick(this.below(2) ? VALUES : words("0 n f [n,1] ({x:n})"))}`);
    const end = this.pick([
      "",
      "",
      "x[0] = p ? 1 : 2;",
      "acc.print(p);",
      "m[0][0] = p;",
      "x[0] = q ? 1 : 2;",
      "acc.print(q, r);",
    ]);
    return `(acc, ${PARAMETERS}) => { let ${start.join(", ")}; ${body} ${end} }`;
  }
}

const bindable = new Map<string, boolean>();

/** A member's name may be a keyword. */
function isBindable(name: string): boolean {
  try {
    if (!bindable.has(name)) bindable.set(name, false).set(name, Boolean(new Function(`let ${name};`)));
  } catch {
    // It stays marked as no name for a variable.
  }
  return bindable.get(name);
}
