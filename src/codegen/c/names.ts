import { type Instruction, listsOf, type Register, readsOf, writesOf } from "../vector-ir/instructions.ts";

/** Makes C identifiers that show the user's names. A number at the end keeps them from each other and from C's own. */
export class Names {
  readonly #names = new Map<object, string>();

  of(named: { readonly name?: string }): string {
    let name = this.#names.get(named);
    if (!name) {
      const stem = named.name
        ?.replace(/\W+/g, "_")
        .replace(/^[\d_]+/, "")
        .slice(0, 40);
      name = stem ? `${stem}_${this.#names.size}` : `t${this.#names.size}`;
      this.#names.set(named, name);
    }
    return name;
  }
}

/** For each instruction, the registers to declare at it: the first that mentions them, in the innermost list with all that do. */
export function placeDeclarations(body: readonly Instruction[]): Map<Instruction, Register[]> {
  interface Position {
    readonly list: readonly Instruction[];
    readonly instruction: Instruction;
    readonly depth: number;
    readonly outer?: Position;
  }
  const firsts = new Map<Register, Position>();
  const open: (readonly Instruction[])[] = [];
  function visit(list: readonly Instruction[], outer?: Position): void {
    const depth = open.push(list) - 1;
    for (const instruction of list) {
      const here = { list, instruction, depth, outer };
      for (const register of readsOf(instruction).concat(writesOf(instruction))) {
        let first = firsts.get(register) ?? here;
        while (open[first.depth] !== first.list) first = first.outer as Position;
        firsts.set(register, first);
      }
      for (const inner of listsOf(instruction)) visit(inner, here);
    }
    open.pop();
  }
  visit(body);
  const declarations = new Map<Instruction, Register[]>();
  for (const [register, { instruction }] of firsts) {
    if (!declarations.get(instruction)?.push(register)) declarations.set(instruction, [register]);
  }
  return declarations;
}
