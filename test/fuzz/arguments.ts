// A generated kernel's arguments, with the host code that makes them.
import { type Cell, type Dice, extended, type Kind, type Scope } from "./scope.ts";
import { storageType } from "./statements.ts";

const FIELDS = { tag: "u8", value: "f32", count: "i32" };
const RECORD = `ww.struct(${JSON.stringify(FIELDS)
  .replace(/"(\w+)":/g, " $1: ")
  .replace("}", " }")})`;
const SCALARS = {
  i32: ["0", "5", "-7", "2147483647"],
  u32: ["3", "4000000000"],
  f32: ["0.25", "-3", "100.5"],
  f64: ["0.1", "-1e9"],
  i64: ["-5n", "1099511627776n"],
  bool: ["true", "false"],
};

export const listed = (sizes: readonly unknown[]) => `[${sizes.join(", ")}]`;

export class Arguments {
  readonly signature: string[] = [];
  readonly names: string[] = [];
  readonly values: string[] = [];
  /** The host statements that make the buffers, and the names of those that the kernel may change. */
  readonly setUp: string[] = [];
  readonly results: string[] = [];
  private readonly dice: Dice;

  constructor(dice: Dice) {
    this.dice = dice;
  }

  /** Adds scalars, read-only views and counters. `domain` is the box of indices that the kernel works on. */
  inputs(scope: Scope, domain: readonly number[]): Scope {
    const { dice } = this;
    const count = this.add("n", dice.chance(20) ? 'ww.constant("i32")' : '"i32"', `${dice.between(0, 7)}`);
    const kind = dice.pick(Object.keys(SCALARS)) as Kind;
    const scalar = this.add("c", `"${kind}"`, dice.pick(SCALARS[kind]));
    let after = extended(scope, { uniforms: [count], variables: [{ text: scalar, kind }] });
    for (let left = dice.between(1, 3); left > 0; left--) {
      const like = dice.chance(50) ? domain : [...dice.pick([[], [], [3], [2, 2]]), domain.at(-1)!];
      const shape = like.map((extent, d) =>
        d < like.length - 1 ? extent : dice.pick([extent, extent + 2, 2 * extent + 1, 4]),
      );
      const isRecord = !scope.plain && dice.chance(10);
      const type = storageType(scope);
      const typeText = isRecord ? RECORD : `"${type}"`;
      const name = this.add("in", `ww.readonlyView(${typeText}, ${shape.length})`, this.view(typeText, shape, false));
      const parts = isRecord
        ? Object.entries(FIELDS).map(([field, type]) => ({ field: `.${field}`, type }))
        : [{ type }];
      after = extended(after, { arrays: parts.map((part) => ({ name, shape, isView: true, ...part })) });
    }
    if (!dice.chance(30)) return after;
    const type = dice.pick(["i32", "i32", "u32", ...(dice.modest ? [] : ["i64", "u64"]), "f32", "f64"]);
    const operation = dice.pick(
      type[0] === "f" ? ["Min", "Max"] : ["Add", "Add", "Sub", "Min", "Max", "And", "Or", "Xor"],
    );
    const shape = [dice.between(1, 6)];
    return { ...after, counters: [{ name: this.output(type, shape), type, shape, operation }] };
  }

  /** Adds views with a cell for each index of `domain`, and gives those of the index `at`. The first is an `i32`. */
  cells(scope: Scope, domain: readonly number[], at: readonly string[]): Cell[] {
    const { dice } = this;
    const types = ["i32", ...Array.from({ length: dice.between(1, 2) }, () => storageType(scope))];
    return types.flatMap((type) => {
      const axes = domain.map((extent, d) =>
        dice.choose<[string, number]>(
          [12, () => [at[d], extent]],
          [1, () => [`${at[d]} + 1`, extent + 1]],
          [1, () => [`${extent - 1} - ${at[d]}`, extent]],
          [1, () => [`2 * ${at[d]}`, 2 * extent]],
        ),
      );
      const text = (name: string, order: typeof axes) => name + order.map(([index]) => `[${index}]`).join("");
      const cells = [
        {
          text: text(
            this.output(
              type,
              axes.map(([, extent]) => extent),
            ),
            axes,
          ),
          type,
        },
      ];
      if (!dice.chance(20)) return cells;
      // The same memory under a second name.
      const turned = dice.chance(50);
      const alias = this.add("alias", this.signature.at(-1)!, `${this.values.at(-1)}${turned ? ".transposed()" : ""}`);
      return [...cells, { text: text(alias, turned ? axes.toReversed() : axes), type }];
    });
  }

  output(type: string, shape: readonly number[]): string {
    return this.add("out", `ww.view("${type}", ${shape.length})`, this.view(`"${type}"`, shape, true));
  }

  private add(prefix: string, type: string, value: string): string {
    this.signature.push(type);
    this.values.push(value);
    this.names.push(this.dice.name(prefix));
    return this.names.at(-1)!;
  }

  /** A view of that shape on a new buffer: dense, pitched, transposed or strided. */
  private view(type: string, shape: readonly number[], isResult: boolean): string {
    const { dice } = this;
    const name = dice.name("buffer");
    const [whole, window] = dice.choose<[readonly number[], string]>(
      [6, () => [shape, ""]],
      [
        2,
        () => [
          shape.map((extent) => extent + 2),
          `.subView(${listed(shape.map(() => dice.below(3)))}, ${listed(shape)})`,
        ],
      ],
      [shape.length > 1 && 2, () => [shape.toReversed(), ".transposed()"]],
      [1, () => [[...shape, 2], `.select(${shape.length}, ${dice.below(2)})`]],
    );
    this.setUp.push(
      `const ${name} = filled(queue, ${type}, ${listed(whole)}, ${dice.below(1000)}${dice.modest ? ", true" : ""});\n`,
    );
    if (isResult) this.results.push(name);
    return name + window;
  }
}
