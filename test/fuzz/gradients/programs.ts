// Random kernels of floats, for the gradients. Their values stay near 1, so that finite differences can judge them.
import { randomWords } from "../data.ts";

/**
 * - `turns`: an `elements` loop, with neighbours, gathers, updates, and now and then turns that depend on each other.
 * - `single`: one thread, which reads and writes its views anywhere.
 * - `threads`: blocks with shared arrays, barriers, warp operations and atomics, free of races.
 * - `function`: a function of two numbers, for `grad`.
 */
export const KINDS = ["turns", "single", "threads", "function"] as const;
export type Kind = (typeof KINDS)[number];

/** The length of each view, and the threads of the two blocks that cover them. */
export const LENGTH = 16;
export const THREADS = 8;

interface Scope {
  readonly floats: string[];
  /** Those of the floats that may be assigned. */
  readonly variables: string[];
  /** Whole numbers that are not negative. */
  readonly indices: string[];
  readonly arrays: string[];
  readonly jumps: string[];
  readonly depth: number;
  /** Inside a function that `grad` takes, which may not write to views. */
  readonly isPure: boolean;
}

const UNARY = [
  ...["sin", "cos", "tanh", "atan", "asinh", "abs"].map((name) => `Math.${name}($)`),
  ...["exp", "expm1", "sinh", "cosh", "tan"].map((name) => `Math.${name}(Math.sin($))`),
  ...["asin", "acos", "atanh"].map((name) => `Math.${name}(0.8 * Math.sin($))`),
  ...["sqrt", "log", "log2", "log10", "log1p", "cbrt", "acosh"].map((name) => `Math.${name}(2.5 + Math.cos($))`),
  ...[
    "acc.math.erf($)",
    "acc.math.rsqrt(2 + Math.sin($))",
    "(-$)",
    "Math.floor($)",
    "Math.sign($)",
    "Math.sin($) ** 3",
  ],
];

const BINARY = [
  ...["($ + $)", "($ - $)", "($ * $)", "($ * $)", "($ / (2 + Math.sin($)))", "Math.min($, $)", "Math.max($, $)"],
  ...["Math.hypot($, $)", "Math.atan2($, 2 + Math.sin($))", "Math.pow(2 + Math.sin($), Math.cos($))"],
  ...[
    "($ % (1.5 + Math.sin($)))",
    "acc.math.fma($, $, $)",
    "acc.math.copysign($, $)",
    "acc.math.remainder($, 2 + Math.cos($))",
  ],
];

const inner = (scope: Scope, more: Partial<Scope> = {}): Scope => ({
  floats: [...scope.floats],
  variables: [...scope.variables],
  indices: [...scope.indices],
  arrays: [...scope.arrays],
  jumps: [...scope.jumps],
  depth: scope.depth + 1,
  isPure: scope.isPure,
  ...more,
});

/** The kernels take `(acc, y, z, x, at, n)`: two views to write, one to read, indices into them, and a small count. */
export class Generator {
  readonly #next: () => number;
  readonly #kind: Kind;
  readonly #type: string;
  #names = 0;
  #budget = 12;

  constructor(seed: number, kind: Kind, type: string) {
    this.#next = randomWords(Math.imul(seed, 0x9e3779b1));
    this.#kind = kind;
    this.#type = type;
  }

  below(count: number): number {
    return (this.#next() >>> 8) % count;
  }

  /** The body of a kernel or, for the kind `function`, a function. */
  text(): string {
    const top: Scope = { floats: [], variables: [], indices: ["n"], arrays: [], jumps: [], depth: 0, isPure: false };
    if (this.#kind === "function") return this.#function(top);
    if (this.#kind === "single") return this.#list(top, 5) + this.#store(top);
    if (this.#kind === "threads") return this.#threads(top);
    top.floats.push("first");
    const loop = (): string => {
      const turn = inner(top, { indices: ["n", "i", "i"], jumps: ["continue;"], depth: 0 });
      return `for (const i of acc.elements(${this.#pick(["y.length", "1, y.length - 1"])})) {\n${this.#list(turn, 4)}${this.#store(turn)}}\n`;
    };
    return `const first = Math.sin(x[0]);\n${loop()}${this.below(5) ? "" : loop()}`;
  }

  #pick<T>(options: readonly T[]): T {
    return options[this.below(options.length)];
  }

  #name(stem: string): string {
    return `${stem}${this.#names++}`;
  }

  #index(scope: Scope, length: number): string {
    const base = this.#pick(scope.indices);
    return this.#pick([
      `${this.below(length)}`,
      `(${base} + ${this.below(5)}) % ${length}`,
      `at[${base} % ${LENGTH}] % ${length}`,
    ]);
  }

  #load(scope: Scope): string {
    const anywhere = (): string => `[${this.#index(scope, LENGTH)}]`;
    if (this.#kind === "single") return this.#pick(["x", "y", "z"]) + anywhere();
    if (this.#kind === "function") return `x${anywhere()}`;
    const near = ["x[i]", "x[(i + 1) % x.length]", "x[Math.max(i - 1, 0)]", "(i + 2 < x.length ? x[i + 2] : 0.5)"];
    return this.below(4) ? this.#pick([...near, "y[i]"]) : `x${anywhere()}`;
  }

  #float(scope: Scope, size = 2): string {
    const fill = (form: string): string => form.replaceAll("$", () => this.#float(scope, size - 1));
    const choice = size > 0 ? this.below(10) : 10 + this.below(8);
    if (choice < 3) return `(${fill(this.#pick(UNARY))})`;
    if (choice < 8) return fill(this.#pick(BINARY));
    if (choice === 8) return `(${this.#condition(scope)} ? ${fill("$ : $")})`;
    if (choice < 15 && scope.floats.length > 0) return this.#pick(scope.floats);
    if (choice === 15 && scope.arrays.length > 0) return `${this.#pick(scope.arrays)}[${this.#index(scope, 3)}]`;
    return choice === 16 ? `acc.${this.#type}(${(this.below(200) - 99) / 97})` : this.#load(scope);
  }

  #condition(scope: Scope): string {
    const ofFloats = (): string => `${this.#float(scope, 1)} < ${this.#float(scope, 0)} + 0.013`;
    const ofIndices = (): string => `${this.#pick(scope.indices)} % 3 === ${this.below(3)}`;
    return this.#pick([
      ofFloats,
      ofFloats,
      ofIndices,
      () => `${ofIndices()} ${this.#pick(["&&", "||"])} ${ofFloats()}`,
    ])();
  }

  /** It draws the target toward a bounded value, so that no loop blows up. */
  #update(scope: Scope, target: string): string {
    const value = this.#float(scope);
    return this.#pick([
      `${target} += 0.1 * Math.sin(${value});\n`,
      `${target} -= 0.1 * Math.cos(${value});\n`,
      `${target} = 0.6 * ${target} + 0.3 * Math.tanh(${value});\n`,
      `${target} *= 0.9 + 0.1 * Math.sin(${value});\n`,
      `${target} = Math.max(${target}, Math.sin(${value}));\n`,
      `${target} = Math.${this.#pick(["min", "max"])}(${this.#load(scope)}, ${target});\n`,
      `${target} = 0.5 * Math.sin(${value});\n`,
      `if (Math.sin(${value}) > ${target} + 0.013) ${target} = Math.sin(${value});\n`,
      `${target} = ${this.#condition(scope)} ? ${target} : ${this.#load(scope)};\n`,
    ]);
  }

  #store(scope: Scope): string {
    if (this.#kind === "single") return this.#update(scope, `${this.#pick(["y", "z"])}[${this.#index(scope, LENGTH)}]`);
    if (this.below(3)) return this.#update(scope, "y[i]");
    const [index, term] = [this.#index(scope, LENGTH), `0.1 * Math.sin(${this.#float(scope)})`];
    if (this.#kind === "turns") return `z[${index}] += ${term};\n`;
    return `acc.${this.below(40) ? this.#pick(["atomicAdd", "atomicSub"]) : "atomicMax"}(z, ${index}, ${term});\n`;
  }

  #list(scope: Scope, most: number): string {
    let text = "";
    for (let left = 1 + this.below(most); left > 0; left--) text += this.#statement(scope);
    return text;
  }

  #declare(scope: Scope, value: string): string {
    const name = this.#name("v");
    scope.floats.push(name, name);
    scope.variables.push(name);
    return `let ${name} = acc.${this.#type}(${value});\n`;
  }

  #statement(scope: Scope): string {
    const choice = scope.variables.length === 0 ? 0 : this.below(scope.depth < 3 && this.#budget-- > 0 ? 15 : 8);
    if (choice === 0) return this.#declare(scope, this.#float(scope));
    if (choice === 4 && !scope.isPure) return this.#store(scope);
    if (choice === 5 && scope.jumps.length > 0) {
      const jump = this.#pick(scope.jumps).replace("$", () => this.#float(scope));
      return `if (${this.#condition(scope)}) {\n${this.below(2) ? this.#update(scope, this.#pick(scope.variables)) : ""}${jump}\n}\n`;
    }
    if (choice > 5 && choice < 8 && scope.arrays.length > 0)
      return this.#update(scope, `${this.#pick(scope.arrays)}[${this.#index(scope, 3)}]`);
    if (choice < 8) return this.#update(scope, this.#pick(scope.variables));
    if (choice < 10)
      return `if (${this.#condition(scope)}) {\n${this.#list(inner(scope), 3)}} else {\n${this.#list(inner(scope), 2)}}\n`;
    if (choice < 13) return this.#loop(scope);
    if (choice === 13) {
      const [name, items] = [this.#name("a"), [0, 1, 2].map(() => this.#float(scope, 0))];
      scope.arrays.push(name);
      if (this.below(2)) return `const ${name} = [${items.map((item) => `acc.${this.#type}(${item})`)}];\n`;
      return `const ${name} = acc.local("${this.#type}", 3);\n${name}[1] = ${items[1]};\n`;
    }
    const [fn, given] = [this.#function(scope), `${this.#float(scope, 1)}, ${this.#float(scope, 1)}`];
    const typed = `...[${given}].map((one) => acc.${this.#type}(one))`;
    return this.#declare(
      scope,
      this.below(3) ? `(${fn})(${typed})` : `Math.sin(grad(${fn})(${typed})[${this.below(2)}])`,
    );
  }

  #loop(scope: Scope): string {
    const [k, label] = [this.#name("k"), this.#name("loop")];
    const body = inner(scope, {
      indices: [...scope.indices, k, k],
      jumps: [...scope.jumps, `break ${label};`, `continue ${label};`],
    });
    // A long loop passes the second digit of the checkpoints.
    const long = scope.depth === 0 && !this.below(4) ? this.#pick(["n + 15", "n + 30", "n + 255"]) : "n";
    const count = this.#pick([long, long, "3", `at[${this.#pick(scope.indices)} % ${LENGTH}] % 5`]);
    const head = this.#pick([
      `let ${k} = 0; ${k} < ${count}; ${k}++`,
      `let ${k} = 0; ${k} < ${count}; ${k}++`,
      `let ${k} = ${count}; ${k} > 0; ${k}--`,
      `let ${k} = 1; ${k} < 3 * (${count}); ${k} = 2 * ${k} + 1`,
      `let ${k} = 0; ${k} < ${count} && ${this.#pick(scope.variables)} < 0.7; ${k}++`,
    ]);
    return `${label}: for (${head}) {\n${this.#list(body, 3)}${this.#update(body, this.#pick(scope.variables))}}\n`;
  }

  #function(scope: Scope): string {
    const [p, q] = [this.#name("p"), this.#name("q")];
    const own = {
      floats: [...scope.floats, p, q, p, q],
      variables: [p, q],
      arrays: [],
      jumps: ["return $;"],
      isPure: true,
    };
    const body = inner(scope, {
      ...own,
      depth: this.#kind === "function" && scope.floats.length === 0 ? 0 : scope.depth + 1,
    });
    return `(${p}, ${q}) => {\n${this.#list(body, 4)}return ${p} * ${q} + ${this.#float(body)};\n}`;
  }

  #threads(scope: Scope): string {
    scope.indices.push("i", "t");
    let text = `const t = acc.threadIdx.x, i = acc.blockIdx.x * ${THREADS} + t;\n`;
    text += `const s = acc.shared("${this.#type}", ${THREADS});\n${this.#declare(scope, "x[i]")}`;
    for (let left = 1 + this.below(3); left > 0; left--) text += this.#together(scope);
    return `${text}y[i] = 0.5 * y[i] + Math.sin(${scope.variables.join(" + ")});\n`;
  }

  /** A step that all threads of a block take. It leaves the shared array free for the next. */
  #together(scope: Scope): string {
    const SYNC = "acc.syncBlock();\n";
    const target = this.#pick(scope.variables);
    const use = (value: string): string =>
      `${target} = 0.5 * ${target} + 0.4 * Math.sin(${value} * ${this.#float(scope, 0)});\n`;
    const shared = (): string => `${SYNC}${use(`s[${this.#index(scope, THREADS)}]`)}${SYNC}`;
    const repeated = (head: string, k: string): string => {
      const body = inner(scope, { indices: [...scope.indices, k] });
      return `for (${head}) {\n${this.#together(body)}${this.below(2) ? this.#together(body) : ""}}\n`;
    };
    const [k, value] = [this.#name("k"), `Math.sin(acc.${this.#type}(${this.#float(scope, 1)}))`];
    const warpCall = (): string =>
      this.#pick([
        ...["add", "max", "min"].map((combiner) => `acc.warp.reduce(${value}, "${combiner}")`),
        `acc.warp.scan(${value}, "add")`,
        `acc.warp.shfl(${value}, (t + 1) % 4)`,
        ...["Xor", "Up", "Down"].map((mode) => `acc.warp.shfl${mode}(${value}, 1)`),
      ]);
    const steps = [
      () => `{\n${this.#list(inner(scope), 3)}}\n`,
      () => this.#update(scope, "s[t]") + shared(),
      () => this.#update(scope, "s[t]") + shared(),
      () => `acc.atomicAdd(s, ${this.#index(scope, THREADS)}, 0.2 * ${value});\n${shared()}`,
      () => `for (const ${k} of acc.tileElements(${THREADS})) s[${k}] = 0.5 * s[${k}] + x[${k}];\n${shared()}`,
      () =>
        `s[t] = ${value};\n${SYNC}for (let ${k} = ${THREADS / 2}; ${k} > 0; ${k} >>= 1) {\n` +
        `if (t < ${k}) s[t] ${this.#pick(["+=", "*="])} s[t + ${k}];\n${SYNC}}\n${use("s[0]")}${SYNC}`,
      () => use(warpCall()),
      () => `for (let ${k} = 0; ${k} < t % 3; ${k}++) ${use(`acc.warp.reduce(${value}, "add")`)}`,
      () =>
        `for (const ${k} of acc.elements(${3 * LENGTH})) ${this.#pick([`${target} += 0.1 * ${value} * x[${k} % ${LENGTH}];\n`, use(`x[${k} % ${LENGTH}]`)])}`,
      () => repeated(`let ${k} = 0; ${k} < n; ${k}++`, k),
      () => `if (n % 2 === acc.blockIdx.x) {\n${this.#together(inner(scope))}}\n`,
      () =>
        `for (const ${k} of acc.tiles(5)) {\ns[t] = ${this.#pick(["", "0.5 * s[t] + "])}x[(${k} + t) % ${LENGTH}];\n${SYNC}${this.#pick([`${target} += 0.1 * Math.sin(s[(t + 1) % ${THREADS}]);\n`, use(`s[${k}]`)])}${SYNC}}\n`,
    ];
    return this.#pick(scope.depth < 2 ? steps : steps.slice(0, 9))();
  }
}
