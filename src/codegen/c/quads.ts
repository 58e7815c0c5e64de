/**
 * Where each lane goes to a struct of its own, four neighbouring fields of 32 bits are one access of 16 bytes, and
 * shuffles turn those *quads* into a vector for each field, or back. The functions are not inlined, which would take
 * the C compiler half as long again.
 */
import { type Access, type Input, type Instruction, isVector, type Register } from "../vector-ir/instructions.ts";
import type { Definitions } from "../vector-ir/use-def.ts";
import type { Expressions } from "./expressions.ts";
import { bytesOf, count, type SourceFile } from "./source-file.ts";

type Of<Kind> = Extract<Instruction, { kind: Kind }>;
type Field = Of<"load" | "store">;

/** The accesses in the order of their addresses. They are made where `leader` stands. */
export interface Quad {
  readonly fields: readonly Field[];
  readonly leader: Field;
}

/** The lanes that are on go to `origin + start`, and then each by its offset. */
interface Places extends Pick<Access, "mask"> {
  readonly origin: Input;
  readonly start: number;
  readonly offsets: Register;
}

const FIELD_BYTES = 4;

export class Quads {
  readonly #file: SourceFile;
  readonly #expressions: Expressions;
  readonly #definitions: Definitions;

  constructor(file: SourceFile, expressions: Expressions, definitions: Definitions) {
    this.#file = file;
    this.#expressions = expressions;
    this.#definitions = definitions;
  }

  /** For the gathers and scatters of the list that can be joined. Three gathers are enough, and only x86 joins any. */
  find(list: readonly Instruction[]): Map<Instruction, Quad> {
    const found = new Map<Instruction, Quad>();
    let run: Field[] = [];
    const startOf = (one: Field): number => this.#placesOf(one.access).start;
    const close = (): void => {
      const [left, isLoad] = [run.toSorted((a, b) => startOf(a) - startOf(b)), run[0]?.kind === "load"];
      while (left.length > 0) {
        const length = left.findIndex((one, n) => n === 4 || startOf(one) !== startOf(left[0]) + n * FIELD_BYTES);
        const fields = left.splice(0, length < 0 ? 4 : length);
        const leader = run.filter((one) => fields.includes(one)).at(isLoad ? 0 : -1)!;
        const isJoined = isLoad ? fields.length >= 3 && this.#file.isX86 : fields.length === 4;
        if (isJoined) for (const one of fields) found.set(one, { fields, leader });
      }
      run = [];
    };
    for (const one of list) {
      // Nothing in a run may leave it, set a register anew or touch other memory.
      const isSetOnce = one.kind === "store" || ("result" in one && this.#definitions.has(one.result));
      if (one.kind === "compute" && isSetOnce) continue;
      const isField = "access" in one && isSetOnce && typeof one.access.spread === "object";
      const field = isField && bytesOf(one.access.type) === FIELD_BYTES ? one : undefined;
      if (run.length > 0 && !(field && run.every((other) => this.#areNeighbours(field, other)))) close();
      if (field) run.push(field);
    }
    close();
    return found;
  }

  /** Statements that declare the array `name`, which has the fields of each part. */
  gather({ fields }: Quad, name: string): string[] {
    const [file, expressions] = [this.#file, this.#expressions];
    const [places, lanes] = [this.#placesOf(fields[0].access), file.lanesOf("i32")];
    const [{ masks }, on] = [expressions, expressions.parts(places.mask)];
    const bits = masks.bits(on);
    let offsets = expressions.parts(places.offsets);
    if (isVector(places.mask)) {
      // The lanes that are off go where the first that is on does.
      const spare = file.splat("i32", lanes, `(${expressions.asArray(places.offsets)})[__builtin_ctzll(${bits})]`);
      offsets = masks.fit(on, 32).map((part, n) => masks.select("i32", part, offsets[n], spare));
    }
    const calls = offsets.map((part, n) =>
      file.call(`gather_quads${fields.length}`, [`${name}[${n}]`, this.#base(places), part], () => ({
        result: "void",
        parameters: `${file.vector("u32", lanes)} *fields, i64 at, ${file.vector("i32", lanes)} offsets`,
        body: this.#gathering(fields.length),
        isCold: true,
      })),
    );
    return [`${file.vector("u32", lanes)} ${name}[${calls.length}][4];`, `if (${bits}) ${calls.join(", ")};`];
  }

  scatter({ fields }: Quad): string[] {
    const values = fields.map((one) => (one as Of<"store">).value);
    return this.#write("=", this.#placesOf(fields[0].access), values);
  }

  /** The statements for a loop that only adds a lane of four vectors to the four floats of that lane's struct. */
  sums({ mask, inputs, output, body }: Of<"eachLane">): string[] | undefined {
    const stores = body.filter(({ kind }) => kind !== "compute" && kind !== "load");
    if (output || stores.length !== 4) return undefined;
    const vectorOf = (scalar?: Input): Register | undefined => inputs.find((pair) => pair.scalar === scalar)?.vector;
    const fields = stores.flatMap((store) => {
      if (store.kind !== "store" || store.access.type !== "f32") return [];
      const [old, added] = this.#operandsOf(store.value, "add");
      const { origin: element, start } = this.#placesOf(store.access);
      const [origin, offset] = this.#operandsOf(element, "add");
      const [load, term] = [this.#definitions.get(old), vectorOf(added)];
      const offsets = vectorOf(this.#operandsOf(offset, "convert")[0]);
      const isUpdate = load?.kind === "load" && load.access.address === store.access.address && body.includes(load);
      const isFixed = !body.includes(this.#definitions.get(origin)!);
      return isUpdate && isFixed && term && offsets?.type === "i32" ? [{ origin, start, offsets, mask, term }] : [];
    });
    const [first] = fields.sort((a, b) => a.start - b.start);
    const isNext = ({ origin, offsets, start }: Places, n: number): boolean =>
      origin === first.origin && offsets === first.offsets && start === first.start + n * FIELD_BYTES;
    if (fields.length < 4 || !fields.every(isNext)) return undefined;
    return this.#write(
      "+=",
      first,
      fields.map(({ term }) => term),
    );
  }

  #operandsOf(value: Input | undefined, operation: string): readonly Input[] {
    const made = value && this.#definitions.get(value);
    return made?.kind === "compute" && made.operation === operation ? made.operands : [];
  }

  #placesOf({ address, spread, mask }: Access): Places {
    const [base, offset] = this.#operandsOf(address, "add");
    const isSplit = offset?.kind === "constant" && this.#definitions.has(base);
    return {
      origin: isSplit ? base : address,
      start: isSplit ? Number(offset.value) : 0,
      offsets: spread as Register,
      mask,
    };
  }

  #areNeighbours(a: Field, b: Field): boolean {
    const [p, q] = [this.#placesOf(a.access), this.#placesOf(b.access)];
    const isAlike = a.kind === b.kind && p.origin === q.origin && p.offsets === q.offsets && p.mask === q.mask;
    return isAlike && Math.abs(p.start - q.start) >= FIELD_BYTES;
  }

  #base({ origin, start }: Places): string {
    return `${this.#expressions.scalar(origin)} + ${start}`;
  }

  /** Transposes each block of 4 x 4 in `r0` to `r3`. No shuffle leaves its 16 bytes, so each takes one step. */
  #transposed(): string[] {
    const lanes = this.#file.lanesOf("u32");
    const mix = (a: string, b: string, order: readonly number[]): string => {
      const sources = count(lanes).map((n) => (n & ~3) + (order[n & 3] & 3) + (order[n & 3] >> 2) * lanes);
      return this.#file.pick("u32", [a, b], lanes, sources);
    };
    const pairs = count(4).map((n) => mix(`r${n & 2}`, `r${(n & 2) + 1}`, n & 1 ? [2, 6, 3, 7] : [0, 4, 1, 5]));
    return count(4).map((n) => mix(pairs[n >> 1], pairs[(n >> 1) + 2], n & 1 ? [2, 3, 6, 7] : [0, 1, 4, 5]));
  }

  #gathering(size: number): string {
    const file = this.#file;
    const [lanes, quad] = [file.lanesOf("u32"), file.vector("i32", 4)];
    const insert = file.instructions === "avx512" ? "vinsertf32x4" : "vinsertf128";
    // The third of three fields may end its buffer.
    const load = (to: string): string => (size === 4 ? `vmovups (%3,%1), ${to}` : `vmaskmovps (%3,%1), %5, ${to}`);
    const steps = count(lanes / 4).map((block) => {
      const inserted = size === 4 ? `${insert} $${block}, (%3,%1)` : `${load("%2")}; ${insert} $${block}, %2`;
      return `movslq ${16 * block}(%4), %1; ${block === 0 ? load("%x0") : `${inserted}, %0, %0`}`;
    });
    const row = (n: number): string =>
      `__asm__ __volatile__("${steps.join("; ")}" : "=&x"(r${n}), "=&r"(offset), "=&x"(quad)
  : "r"(at), "r"((i32 *)&offsets + ${n}), "x"((${quad}){-1, -1, -1, 0}) : "memory");`;
    const sets = this.#transposed()
      .slice(0, size)
      .map((value, n) => `fields[${n}] = ${value};`);
    const variables = `${file.vector("u32", lanes)} r0, r1, r2, r3; ${quad} quad; i64 offset;`;
    return [variables, ...count(4).map(row), ...sets].join("\n");
  }

  #write(operator: "=" | "+=", places: Places, values: readonly Input[]): string[] {
    const [file, expressions] = [this.#file, this.#expressions];
    const [{ masks }, lanes] = [expressions, file.lanesOf("u32")];
    const type = file.vector("u32", lanes);
    const define = () => ({
      result: "void",
      parameters: `i64 at, ${file.vector("i32", lanes)} offsets, u32 on, ${count(4)
        .map((n) => `${type} r${n}`)
        .join(", ")}`,
      body: `const ${type} rows[] = {${this.#transposed().join(", ")}};
for (; on; on &= on - 1) {
  int lane = __builtin_ctz(on);
  ${file.vectorAt("f32", 4, "at + ((i32 *)&offsets)[lane]")} ${operator} ((const ${file.vector("f32", 4)} *)&rows[lane & 3])[lane >> 2];
}`,
      isCold: true,
    });
    const on = masks.fit(expressions.parts(places.mask), 32);
    return expressions.parts(places.offsets).map((offsets, n) => {
      const fields = values.map((value) => `(${type})${expressions.parts(value)[n]}`);
      const given = [this.#base(places), offsets, masks.bitsOfPart(on[n], 32), ...fields];
      return `${file.call(operator === "=" ? "scatter_quads" : "add_quads", given, define)};`;
    });
  }
}
