// What the passes of this folder write their statements with.
import type { ScalarType } from "../../core/element-types.ts";
import type { Site } from "../../core/source.ts";
import { Builder } from "../builder.ts";
import type { ArrayMemory, Memory, Message, Operand, Place, Statement, Type, Variable } from "../nodes.ts";
import { constant, loadedType, variable } from "../types.ts";

export const int = (value: number): Operand => constant("i32", value);
export const zeroOf = ({ type }: { readonly type: Type }): Operand => constant(type, 0);

export const placeIn = (memory: Memory, ...indices: Operand[]): Place => ({
  memory,
  indices,
  type: memory.element as ScalarType,
  offset: 0,
});

export class Writer extends Builder {
  /** That of the statement which is being copied or reversed. */
  declare site: Site;

  load(place: Place): Variable {
    const result = variable(loadedType(place.type));
    this.add([{ kind: "load", site: this.site, place, result }]);
    return result;
  }

  store(place: Place, value: Operand): void {
    this.add([{ kind: "store", site: this.site, place, value }]);
  }

  /** An atomic of one operand. */
  atomic(operation: "add" | "exchange", place: Place, value: Operand): Variable {
    const result = variable(value.type);
    const scope = place.memory.space === "shared" ? "block" : "device";
    this.add([{ kind: "atomic", site: this.site, result, operation, place, operands: [value], scope }]);
    return result;
  }

  declare(memory: ArrayMemory): void {
    this.add([{ kind: "clear", site: this.site, memory }]);
  }

  /** A local array that holds anything until it is written. */
  scratch(name: string, element: Type, length: number): ArrayMemory {
    const memory: ArrayMemory = { space: "local", name, element, shape: [length], unzeroed: true };
    this.declare(memory);
    return memory;
  }

  require(condition: Operand, code: string, ...message: Message): Statement {
    const statement: Statement = { kind: "require", site: this.site, condition, code, message };
    this.add([statement]);
    return statement;
  }

  barrier(): void {
    this.add([{ kind: "barrier", site: this.site }]);
  }

  /** The indices of element `n` of a dense array. */
  unflatten(n: Operand, shape: readonly number[]): Operand[] {
    let rest = n;
    const indices = shape.toReversed().map((extent) => {
      const index = this.compute("rem", rest, extent);
      rest = this.compute("div", rest, extent);
      return index;
    });
    return indices.reverse();
  }
}
