// Vectors with unsigned lanes of 16 or 8 bits.
// A mask has lanes of all ones or all zeros.
import type { Access, Short, StoredType } from "../vector-ir/instructions.ts";
import { COMPARISONS, type Comparison } from "./masks.ts";
import { INFIX } from "./scalar-math.ts";
import { bytesOf, count, type SourceFile } from "./source-file.ts";
import { x86 } from "./vector-math.ts";

export class ShortLanes {
  readonly #file: SourceFile;
  readonly #bits: 8 | 16;
  readonly #lanes: number;
  /** The numbers of a vector's parts. */
  readonly parts: readonly number[];

  constructor(file: SourceFile, bits: 8 | 16) {
    this.#file = file;
    this.#bits = bits;
    this.#lanes = file.lanesFor(bits);
    this.parts = count(file.layout.lanes / this.#lanes);
  }

  get type(): string {
    return this.#file.vector(`u${this.#bits}`, this.#lanes);
  }

  splat(scalar: string): string {
    return this.#file.splat(`u${this.#bits}`, this.#lanes, `(u${this.#bits})${scalar}`);
  }

  #partAt(type: StoredType, address: string, part: number): string {
    return this.#file.vectorAt(type, this.#lanes, `${address} + ${part * this.#lanes * bytesOf(type)}`);
  }

  /** Calls a function of `a`, `b` and `c` that sets `r`. */
  #call(name: string, result: string, types: readonly string[], values: readonly string[], body: () => string): string {
    const parameters = types.map((type, n) => `${type} ${"abc"[n]}`).join(", ");
    return this.#file.call(`short${this.#bits}_${name}`, values, () => ({
      result,
      parameters,
      body: `${result} r;\n${body()}\nreturn r;`,
    }));
  }

  load({ type, spread }: Access, address: string, part: number): string {
    const file = this.#file;
    const backward = (): string => {
      const row = this.#partAt(type, `${address} + ${bytesOf(type)}`, -1 - part);
      return file.pick(type, [row], this.#lanes, count(this.#lanes).toReversed());
    };
    const stored = spread === 1 ? this.#partAt(type, address, part) : backward();
    if (8 * bytesOf(type) === this.#bits) return `(${this.type})${stored}`;
    // gcc would widen in halves.
    return this.#call(`from_${type}`, this.type, [file.vector(type, this.#lanes)], [stored], () =>
      file.isX86
        ? x86(file, `vpmov${type === "i8" ? "s" : "z"}xbw`, "r", "a")
        : `r = __builtin_convertvector(a, ${this.type});`,
    );
  }

  /** A statement. */
  store(type: StoredType, address: string, part: number, value: string): string {
    const file = this.#file;
    const result = file.vector(type, this.#lanes);
    if (8 * bytesOf(type) === this.#bits) return `${this.#partAt(type, address, part)} = (${result})(${value});`;
    const narrow = (): string =>
      file.instructions === "avx512" ? x86(file, "vpmovwb", "r", "a") : `r = __builtin_convertvector(a, ${result});`;
    return `${this.#partAt(type, address, part)} = ${this.#call(`to_${type}`, result, [this.type], [value], narrow)};`;
  }

  /** One part. `number` is the second operand, where that is a constant. */
  operation({ operation, isSigned }: Short, [a, b, c]: readonly string[], number: string): string {
    const file = this.#file;
    const [{ type }, letter] = [this, this.#bits === 8 ? "b" : "w"];
    const read = (value: string): string =>
      isSigned ? `(${file.vector(`i${this.#bits}`, this.#lanes)})${value}` : value;
    const blend = (mask: string, x: string, y: string): string => `(${mask} & ${x}) | (~${mask} & ${y})`;
    const less = (x: string, y: string): string => `(${type})(${read(x)} < ${read(y)})`;
    switch (operation) {
      case "convert":
        return a;
      case "neg":
      case "not":
        return `${operation === "neg" ? "-" : "~"}${a}`;
      case "select":
        return blend(a, b, c);
      case "shl":
      case "shr":
      case "div":
        return `(${type})(${read(a)} ${{ shl: "<<", shr: ">>", div: "/" }[operation]} ${number})`;
      case "mul":
        // gcc would make up to seven shifts and sums of a constant factor.
        return file.isX86 && Math.abs(Number(number)) > 5 && !Number.isInteger(Math.log2(Number(number)))
          ? this.#call("mul", type, [type, type], [a, b], () => x86(file, "vpmullw", "r", "a", "b"))
          : `${a} * ${b}`;
      case "abs":
        return this.#call("abs", type, [type], [a], () =>
          file.isX86 ? x86(file, `vpabs${letter}`, "r", "a") : `r = ${blend(less("a", `(${type}){0}`), "-a", "a")};`,
        );
      case "min":
      case "max": {
        const name = `${operation}${isSigned ? "s" : "u"}`;
        const keepsFirst = operation === "min" ? less("a", "b") : less("b", "a");
        return this.#call(name, type, [type, type], [a, b], () =>
          file.isX86 ? x86(file, `vp${name}${letter}`, "r", "a", "b") : `r = ${blend(keepsFirst, "a", "b")};`,
        );
      }
      default:
        if (operation in COMPARISONS) return `(${type})(${read(a)} ${COMPARISONS[operation as Comparison]} ${read(b)})`;
        return `${a} ${INFIX[operation as keyof typeof INFIX]} ${b}`;
    }
  }

  /**
   * Adds the products of each two neighbouring lanes to one lane of `sum`, which is a part of `result`'s type.
   * On x86 the sum is never cast, or gcc would keep a second copy of it, often on the stack.
   */
  dot(result: string, sum: string, a: string, b: string): string {
    const file = this.#file;
    const [words, signed] = (["u32", "i32"] as const).map((element) => file.vector(element, this.#lanes / 2));
    const halves = (x: string): string[] => [`((${signed})((${words})${x} << 16) >> 16)`, `((${signed})${x} >> 16)`];
    function body(): string {
      const [[lowB, highB], [lowC, highC]] = [halves("b"), halves("c")];
      if (!file.isX86)
        return `r = (${result})((${words})a + (${words})(${lowB} * ${lowC}) + (${words})(${highB} * ${highC}));`;
      const twoSteps = `${x86(file, "vpmaddwd", "r", "b", "c")}\n${x86(file, "vpaddd", "r", "a", "r")}`;
      if (file.instructions !== "avx512") return twoSteps;
      const oneStep = 'r = a;\n__asm__("vpdpwssd %2, %1, %0" : "+v"(r) : "v"(b), "v"(c));';
      return `#ifdef __AVX512VNNI__\n${oneStep}\n#else\n${twoSteps}\n#endif`;
    }
    return this.#call(`dot_${result}`, result, [result, this.type, this.type], [sum, a, b], body);
  }

  /** For x86. Adds the absolute differences of two parts of bytes to some lanes of `sum`. */
  sad(result: string, sum: string, a: string, b: string): string {
    const file = this.#file;
    const [size, kind] = [{ 16: "x", 32: "t", 64: "g" }[this.#lanes], file.instructions === "avx512" ? "v" : "x"];
    const body = (): string =>
      `__asm__("vpsadbw %2, %1, %${size}0" : "=${kind}"(r) : "${kind}"(c), "${kind}m"(b));\n${x86(file, "vpaddd", "r", "a", "r")}`;
    return this.#call(`sad_${result}`, result, [result, this.type, this.type], [sum, a, b], body);
  }
}
