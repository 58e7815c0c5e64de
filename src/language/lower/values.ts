/**
 * The front end runs a function's text on these values, which stand for what JavaScript would hold at that point. Of
 * each it knows everything but the operands inside, and so only operands reach the IR. Values never change: an object
 * is a reference to a cell, and a write gives that cell new contents.
 */
import { type CompoundType, type ElementType, type ScalarType, typeName } from "../../core/element-types.ts";
import type { FloatType, Operand, Place, Scalar } from "../../ir/nodes.ts";
import type { Definition, Primitive } from "../definition.ts";
import type { ClassNode, FunctionNode } from "../syntax/parse.ts";

/** Known at compile time, and without a type. */
export interface Literal {
  readonly kind: "literal";
  readonly value: Primitive;
  /** An `undefined` that stands where no item is. To compute with it is a fault, as an index out of bounds is. */
  readonly isAbsent?: true;
  /** It is an item that was never set, which `forEach` and its like pass over. */
  readonly isHole?: true;
}

/**
 * What a plain number has come from: integers alone, one quotient of those, rounding or a large literal, a power of
 * whole numbers or a literal past 2^53, or anything. The first and the third are whole, unless they are NaN.
 */
export type Plain = "integer" | "ratio" | "whole" | "power" | "real";

export interface Typed {
  readonly kind: "typed";
  readonly operand: Operand;
  /** Set for a float that is JavaScript's own number, and no `f32` or `f64` data. An `i32` or a `u32` is one anyway. */
  readonly plain?: Plain;
  /** For a bigint that may not fit its operand's type: its value is the operand as an `i64`, plus this times 2^64. */
  readonly high?: Operand;
  /** A plain number that an `f32` takes in at a merge, as it would a literal. */
  readonly standsForLiteral?: boolean;
}

/** A string with numbers in it that only the running kernel knows. It can be printed or thrown. */
export interface Text {
  readonly kind: "text";
  readonly parts: readonly (Literal | Typed)[];
}

/** What stays the same throughout an object's life. */
export interface Traits {
  readonly prototype?: Value;
  /** The type of a typed array's elements. */
  readonly element?: ScalarType;
  /** Names by which the items of an array can be read too. */
  readonly named?: readonly string[];
}

/** The making of one array. Its site is the same when the kernel is compiled again. */
export interface Origin {
  readonly site: string;
}

/** What an object or an array holds at one point of the program. */
export interface Contents {
  readonly kind: "contents";
  /** An array has none. */
  readonly keys?: readonly string[];
  readonly items: readonly Value[];
  /** The element of a view that it is, or `undefined`, or a choice of those. */
  readonly home: Value;
  /** Why it cannot be changed, if it cannot. */
  readonly frozen?: Unusable;
  /** The views, each as one of its root's `homes`, that a copy of it has been stored in. */
  readonly storedIn?: readonly object[];
  /** Some of its fields are there on some paths only. */
  readonly hasOptionalFields?: boolean;
  /** The arrays that it may be. */
  readonly origins?: readonly Origin[];
  /** If it is a row of constants that a run-time index has picked, all the rows and that index. */
  readonly pickedFrom?: { readonly rows: readonly (readonly Value[])[]; readonly index: Operand };
}

/** An object or an array, in registers. See `aliasing.ts` for how two of them can be one object at run time. */
export class Aggregate {
  readonly kind = "aggregate";
  readonly cell: Cell;
  readonly traits: Traits;
  /** An `i32` that tells objects apart at run time. */
  readonly tag: Value;
  /** The others that may be this very object. */
  readonly aliases = new Set<Aggregate>();

  constructor(cell: Cell, tag: Value, traits: Traits) {
    this.cell = cell;
    this.tag = tag;
    this.traits = traits;
  }

  get contents(): Contents {
    return this.cell.value as Contents;
  }

  get keys(): Contents["keys"] {
    return this.contents.keys;
  }

  get items(): Contents["items"] {
    return this.contents.items;
  }
}

/** An object as it was at the end of one path, with snapshots in place of the objects inside. Only merges see these. */
export interface Snapshot {
  readonly kind: "snapshot";
  readonly object: Aggregate;
  readonly tag: Value;
  /** Absent for a prototype, and where an object contains itself. */
  readonly contents?: Contents;
}

/** An array in memory whose length changes. */
export interface Stack {
  readonly kind: "stack";
  /** All the room that it has. */
  readonly view: View;
  /** Holds an `i32`. */
  readonly length: Cell;
  /** Plans another for the same kind of items, and gives the function that makes it. */
  planSpare(): () => Stack;
}

/** What `entries()` and its like return. */
export interface Iteration {
  readonly kind: "iteration";
  readonly list: Value;
  readonly yields: "entries" | "keys" | "values";
}

/** A property of a prototype or a class that is worked out at each use. */
export interface Accessor {
  readonly kind: "accessor";
  readonly get?: Value;
  readonly set?: Value;
}

/** A property of a prototype or a class from outside, which is imported only if it is used. */
export interface Deferred {
  readonly kind: "deferred";
  resolve(): Value;
}

/** The memory under a view. */
export interface Root {
  readonly element: ElementType;
  /** Why it cannot be written, if it cannot. */
  readonly frozen?: string;
  readonly space: Place["memory"]["space"];
  readonly birth: number;
  /** A token for each path of fields at which objects have been. Arguments that overlap have these in common. */
  readonly homes: Map<string, object>;
  /** For an argument, the others that share elements with it: at the same indices, or at others. */
  readonly overlaps?: Map<Root, "same" | "shifted">;
  /** Set if the view stands for one of JavaScript's own arrays: a plain one, or a typed one with such elements. */
  readonly array?: "plain" | ScalarType;
  /** For a plain array, whose items may be any values. */
  readonly storage?: {
    read(indices: readonly Operand[]): Value;
    write(indices: readonly Operand[], value: Value): void;
  };
  /** Has the kernel compiled again with this array in registers, if it can be there. */
  readonly keepInRegisters?: () => void;
  /** The same, with it as a stack. */
  readonly letGrow?: () => void;
  /** For a table of numbers without a type, those numbers, and their kind. */
  readonly literals?: readonly Scalar[];
  readonly kind?: Pick<Typed, "plain" | "standsForLiteral">;
  /** Where the scalar at this path of fields is. */
  locate(path: readonly string[]): Omit<Place, "indices">;
  /** Tells an array the name of a variable that holds it, for reports. */
  suggestName?(name: string): void;
}

export interface View {
  readonly kind: "view";
  readonly root: Root;
  readonly element: ElementType;
  readonly path: readonly string[];
  /** The root's indices of the first element, and then one for each array on the path. */
  readonly origin: readonly Operand[];
  /** For each of its own dimensions, the root's. */
  readonly axes: readonly number[];
  readonly extents: readonly Operand[];
  /** When the array was made, if it is one of several in its root. */
  readonly birth?: number;
  /** Set if it stands for a `slice()`, which has not been copied. It has the kernel compiled again with the copy. */
  readonly slice?: { readonly hasFixedLength: boolean; copy(): never };
}

/** What `acc.elements` and its like return. */
export interface Range {
  readonly kind: "range";
  readonly over: "elements" | "tiles" | "tileElements";
  readonly begin: readonly Operand[];
  readonly end: readonly Operand[];
  /** Whether it yields numbers, not arrays. */
  readonly bare: boolean;
}

/** A variable, or the contents of an object. */
export interface Cell {
  name: string;
  readonly birth: number;
  readonly constant: boolean;
  /** Absent until its declaration has run. */
  value: Value | undefined;
  /** Nothing can read it any more. */
  ended: boolean;
  /** Holds the contents of an object that a merge may replace by a copy. Prototypes and classes are never copied. */
  isMovable?: boolean;
}

export interface Scope {
  readonly parent: Scope | undefined;
  readonly cells: Map<string, Cell>;
  /** A function was made in it, so its variables may outlive it. */
  captured: boolean;
}

/** The options that apply to a piece of text. */
export interface Settings {
  readonly float: FloatType;
  readonly checks: boolean;
}

export interface Closure {
  readonly kind: "closure";
  readonly node: FunctionNode;
  readonly definition: Definition;
  readonly birth: number;
  /** Both are absent for a function from outside, which has no surroundings and takes its caller's settings. */
  readonly scope?: Scope;
  readonly settings?: Settings;
  /** For a method, the object above which `super.name` looks. */
  readonly home?: Aggregate;
  /** For a constructor, what `super(...)` does. */
  readonly callParent?: Builtin;
  /** Its own properties, from when they are first asked for. */
  properties?: Aggregate;
}

export interface Class extends Pick<Closure, "definition" | "birth" | "scope" | "settings"> {
  readonly kind: "class";
  readonly node: ClassNode;
  /** Its static members and `prototype`. The prototype of this object is the parent class. */
  readonly properties: Aggregate;
}

/** A function or an object that the compiler itself provides. */
export interface Builtin {
  readonly kind: "builtin";
  readonly name: string;
  readonly call?: (values: readonly Value[], self?: Value) => Value;
  readonly member?: (name: string) => Value | undefined;
  /** Those of its members that an error may suggest. */
  readonly keys?: readonly string[];
  /** What `new` does. A class that extends it passes the object that is being made. */
  readonly construct?: (values: readonly Value[], self?: Aggregate) => Value;
  /** It gives the same for many arguments as for two at a time, so a spread of any length can be a loop. */
  readonly folds?: boolean;
  readonly hasInstance?: (value: Value) => boolean;
}

export interface StructValue {
  readonly kind: "struct";
  readonly type: CompoundType;
}

/** One of several values that no operands could stand for together, such as two views. */
export interface Choice {
  readonly kind: "choice";
  /** An `i32`, the number of the option. */
  readonly selector: Operand;
  readonly options: readonly Value[];
}

/** A value that would not be JavaScript's. It may be carried along, but to read it is an error. */
export interface Unusable {
  readonly kind: "unusable";
  readonly code: string;
  readonly message: string;
  /** Has the kernel compiled again in a way that avoids it, if there is one. */
  readonly avoid?: () => void;
}

export type Value =
  | (Literal | Typed | Text | Aggregate | View | Stack | Range | Iteration | Closure | Class | Builtin | StructValue)
  | (Choice | Unusable | Contents | Snapshot | Accessor | Deferred);

export const literal = (value: Primitive): Literal => ({ kind: "literal", value });
export const typed = (operand: Operand): Typed => ({ kind: "typed", operand });
export const unusable = (code: string, message: string): Unusable => ({ kind: "unusable", code, message });

export const UNDEFINED = literal(undefined);
export const ABSENT: Literal = { ...UNDEFINED, isAbsent: true };
export const HOLE: Literal = { ...ABSENT, isHole: true };

export const RUN_TIME_STRING = unusable(
  "run-time-string",
  "A string that is built at run time can only be printed or thrown, on the path that built it. Use a number instead.",
);

export const isAbsent = (value: Value): boolean => value.kind === "literal" && value.isAbsent === true;
export const isHole = (value: Value): boolean => value.kind === "literal" && value.isHole === true;
export const isSameLiteral = (a: Value | undefined, b: Value): boolean =>
  a?.kind === "literal" &&
  b.kind === "literal" &&
  Object.is(a.value, b.value) &&
  a.isAbsent === b.isAbsent &&
  a.isHole === b.isHole;
export const optionsOf = (value: Value): readonly Value[] => (value.kind === "choice" ? value.options : [value]);
export const isUndefined = (value: Value): boolean => value.kind === "literal" && value.value === undefined;
export const isNullish = (value: Value): boolean => value.kind === "literal" && (value.value ?? null) === null;
export const isArray = (value: Value): value is Aggregate & { keys: undefined } =>
  value.kind === "aggregate" && !value.keys;

const MOST_KEYS_SEARCHED = 16;
const placesByKeys = new WeakMap<readonly string[], Map<string, number>>();

/** As `keys.indexOf(key)`, which for each key of a large object would take quadratic time. */
export function placeOfKey(keys: readonly string[], key: string): number {
  if (keys.length <= MOST_KEYS_SEARCHED) return keys.indexOf(key);
  if (!placesByKeys.has(keys)) placesByKeys.set(keys, new Map(keys.map((one, place) => [one, place])));
  return placesByKeys.get(keys)?.get(key) ?? -1;
}

/** The value of a literal, or of a constant that has a type. */
export function knownValue(value: Value): Primitive {
  if (value.kind === "literal") return value.value;
  return value.kind === "typed" && value.operand.kind === "constant" ? value.operand.value : undefined;
}

/** What JavaScript's `typeof` gives. */
export function typeOf(value: Exclude<Value, Choice>): string {
  switch (value.kind) {
    case "literal":
      return typeof value.value;
    case "typed": {
      const { type } = value.operand;
      return type === "bool" ? "boolean" : type === "i64" || type === "u64" ? "bigint" : "number";
    }
    case "text":
      return "string";
    case "closure":
    case "class":
      return "function";
    case "builtin":
      return value.call || value.construct ? "function" : "object";
    default:
      return "object";
  }
}

/** The value in a few words, for an error. */
export function describe(value: Value): string {
  switch (value.kind) {
    case "literal":
      if (typeof value.value === "string") return `the string ${JSON.stringify(value.value)}`;
      return isNullish(value) ? String(value.value) : `the ${typeof value.value} ${value.value}`;
    case "typed":
      return value.operand.type === "bool"
        ? "a boolean"
        : `a ${typeOf(value)}${value.plain ? "" : ` (${value.operand.type})`}`;
    case "aggregate":
      return value.keys ? `an object { ${value.keys.join(", ")} }` : `an array of ${value.items.length}`;
    case "stack":
      return "an array whose length changes";
    case "iteration":
      return `the result of ${value.yields}()`;
    case "class":
      return "a class";
    case "view":
      if (value.root.array) return "an array";
      return `a view of ${typeName(value.element)} with rank ${value.axes.length}`;
    case "range":
      return `the result of acc.${value.over}()`;
    case "builtin":
      return value.name;
    case "struct":
      return "an element type";
    case "choice":
      return [...new Set(value.options.map(describe))].join(" or ");
    default:
      return `a ${typeOf(value)}`;
  }
}

/** The values directly inside a value that is made of others. */
export function partsOf(value: Value): readonly Value[] | undefined {
  if (value.kind === "snapshot") return value.contents && [value.tag, value.contents];
  if (value.kind === "contents") return [...value.items, value.home];
  if (value.kind === "view") return [...value.origin, ...value.extents].map(typed);
  return value.kind === "range" ? [...value.begin, ...value.end].map(typed) : undefined;
}

export type Compound = Snapshot | Contents | View | Range;

export function withParts(value: Compound, parts: readonly Value[]): Value {
  if (value.kind === "snapshot") return { ...value, tag: parts[0], contents: parts[1] as Contents };
  if (value.kind === "contents") return { ...value, items: parts.slice(0, -1), home: parts[parts.length - 1] };
  const operands = parts.map((part) => (part as Typed).operand);
  const split = value.kind === "view" ? value.origin.length : value.begin.length;
  const [first, second] = [operands.slice(0, split), operands.slice(split)];
  return value.kind === "view" ? { ...value, origin: first, extents: second } : { ...value, begin: first, end: second };
}

export function lookUp(scope: Scope | undefined, name: string): Cell | undefined {
  for (let inner = scope; inner; inner = inner.parent) {
    const cell = inner.cells.get(name);
    if (cell) return cell;
  }
  return undefined;
}
