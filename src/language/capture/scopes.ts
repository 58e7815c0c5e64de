// Where the names that a function does not declare get their values: from its `uses`, from what `warpweft/plugin` has
// added to it, or from the inspector. All three belong to that one function, so no name is bound by its spelling.

import { BoundedMap } from "../../core/bounded-map.ts";
import { attempt, CompileError, UsageError } from "../../core/errors.ts";
import { hasNode } from "../../core/platform.ts";
import { excerpt } from "../../core/source.ts";
import { type Definition, textOfFunction } from "../definition.ts";
import { listedPaths, PLUGIN_KEY, pathKey, returnedPath } from "../syntax/toolchains.ts";
import { provenConstants } from "./constants.ts";
import { type Declaration, isKernelGlobal } from "./declarations.ts";
import { demandsOf } from "./demands.ts";
import { type Inspected, inspect, type Place } from "./inspector.ts";

/** What a variable gives before its declaration has run, and a name that is not declared at all. */
export const ABSENT = Symbol("absent");

export interface Surroundings {
  /** Functions that give the present values, by `pathKey`. A bundler may have turned a name into a path. */
  readonly readers: ReadonlyMap<string, () => unknown>;
  /** Whether the function's scope could be read, so that a name without a value is a mistake in the program. */
  readonly isComplete: boolean;
  /** False once `uses` lists other names. */
  isValid(): boolean;
}

let moment = 0;
/** The top-level scopes that have been read in this moment, by script. A module runs only once, so its functions share one. */
const moduleScopes = new Map<string, Inspected>();

/** Values are read at most once between two calls of this. */
export function forgetReadings(): void {
  moment++;
  if (moduleScopes.size > 0) moduleScopes.clear();
}

export function oncePerMoment<T>(read: () => T, first: T): () => T {
  let [value, readAt] = [first, moment];
  return () => {
    if (readAt !== moment) [value, readAt] = [read(), moment];
    return value;
  };
}

export const orAbsent = (read: () => unknown) => (): unknown => {
  try {
    return read();
  } catch {
    return ABSENT;
  }
};

export function isNamespace(value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  return Reflect.get(value, Symbol.toStringTag) === "Module" || Reflect.get(value, "__esModule") === true;
}

/** The language's own globals are not enumerable, and those that a program sets are. */
export const isStandardGlobal = (name: string): boolean =>
  Object.getOwnPropertyDescriptor(globalThis, name)?.enumerable === false;

function readUses({ source, options }: Definition): Record<string, unknown> {
  const refuse = (problem: string, cause?: unknown): never => {
    const where = excerpt({ source, start: 0, end: 1 });
    throw new CompileError("bad-uses", `The uses option of ${source.name} ${problem}\n${where}`, { cause });
  };
  let values: unknown;
  try {
    values = options.uses?.();
  } catch (error) {
    if (error instanceof UsageError && error.code === "second-copy") throw error;
    refuse(`failed: ${error instanceof Error ? error.message : String(error)}`, error);
  }
  if (typeof values !== "object" || values === null || Array.isArray(values) || values instanceof Promise) {
    refuse("must return an object. Write uses: () => ({ a, b }), with the parentheses.");
  }
  return values as Record<string, unknown>;
}

function fromUses(definition: Definition): Surroundings {
  const { options, internal, source } = definition;
  const first = readUses(definition);
  const keys = Object.keys(first);
  const namespace = keys.find((key) => isNamespace(first[key]));
  if (namespace !== undefined) {
    throw new CompileError(
      "bad-uses",
      `The uses option of ${source.name} lists ${namespace}, a module namespace, which bundlers take apart. Import ` +
        `and list its members by name.\n${excerpt({ source, start: 0, end: 1 })}`,
    );
  }
  const present = internal ? () => first : oncePerMoment(() => readUses(definition), first);
  const readers = new Map(keys.map((key) => [key, () => present()[key]]));
  // A bundler rewrites the text of `uses` as it does the function's, so an expression there counts before a key.
  for (const [path, key] of internal ? [] : listedPaths(textOfFunction(options.uses as object))) {
    if (keys.includes(key)) readers.set(path, () => present()[key]);
  }
  const isValid = (): boolean => {
    if (internal) return true;
    let count = 0;
    for (const key in present()) if (key !== keys[count++]) return false;
    return count === keys.length;
  };
  return { readers, isComplete: false, isValid };
}

/** Stands for any argument, so that no pattern among a function's parameters throws and no default runs. */
const ANYTHING: object = /* @__PURE__ */ new Proxy(
  {},
  { get: (_, key) => (key === Symbol.iterator ? () => Array(64).fill(ANYTHING).values() : ANYTHING) },
);
const MOST_PARAMETERS = 64;

/** The plugin gives an arrow or a class a property, and makes any other function answer one special call. */
function fromPlugin(fn: object, text: string): Map<string, () => unknown> | undefined {
  const own = Object.getOwnPropertyDescriptor(fn, PLUGIN_KEY)?.value;
  const answers = !own && demandsOf(text).hasProbe;
  const list = answers
    ? Reflect.apply(fn as () => unknown, Symbol.for, Array(MOST_PARAMETERS).fill(ANYTHING))
    : own?.();
  if (!Array.isArray(list)) return undefined;
  const readers = new Map<string, () => unknown>();
  for (const read of list.slice(1)) {
    const path = returnedPath(textOfFunction(read));
    if (path) readers.set(pathKey(path), orAbsent(read));
  }
  // The members of an import are listed in case a bundler takes it apart. Where it has not, the import itself counts.
  for (const key of readers.keys()) {
    const steps = key.split("\n");
    if (steps.some((_, n) => n > 0 && readers.has(pathKey(steps.slice(0, n))))) readers.delete(key);
  }
  return readers;
}

const scopeWith = ({ scopes }: Inspected, name: string): Inspected["scopes"][number] | undefined =>
  scopes.find(({ object }) => Object.hasOwn(object, name));

function inspectModule(fn: object, { scriptId }: Place): Inspected | undefined {
  const found = moduleScopes.get(scriptId) ?? inspect(fn);
  const module = found && { ...found, scopes: found.scopes.filter(({ description }) => description === "Module") };
  if (module) moduleScopes.set(scriptId, module);
  return module;
}

function fromInspector(fn: object, text: string, names: readonly string[]): Map<string, () => unknown> | undefined {
  const first = hasNode && inspect(fn);
  if (!first) return undefined;
  const { place } = first;
  const local = names.filter((name) => scopeWith(first, name));
  // Any script may assign to a variable at the top of a classic one.
  const shared = local.filter((name) => scopeWith(first, name)?.description === "Script");
  const isAllTopLevel = local.every((name) => scopeWith(first, name)?.description === "Module");
  const valuesIn = (found: Inspected | undefined): unknown[] =>
    local.map((name) => orAbsent(() => (found ? scopeWith(found, name)?.object[name] : ABSENT))());

  let constants: ReadonlySet<string> | undefined;
  const isSettled = local.map(() => false);
  let values = valuesIn(first);
  const present = oncePerMoment(() => {
    values = valuesIn(isAllTopLevel ? inspectModule(fn, place) : inspect(fn));
    constants ??= provenConstants(text, place);
    // A variable is undefined until its declaration has run.
    for (const [n, name] of local.entries()) {
      isSettled[n] =
        !!constants?.has(name) && !shared.includes(name) && values[n] !== undefined && values[n] !== ABSENT;
    }
    return values;
  }, values);

  const readers = new Map(local.map((name, n) => [name, () => (isSettled[n] ? values : present())[n]]));
  for (const name of names) {
    if (readers.has(name) || isStandardGlobal(name)) continue;
    // Node's own, such as `performance`, are getters.
    readers.set(name, () => {
      const global = Object.getOwnPropertyDescriptor(globalThis, name);
      return global && "value" in global ? global.value : ABSENT;
    });
  }
  return readers;
}

const NOTHING: Surroundings = { readers: new Map(), isComplete: false, isValid: () => true };

/** Texts that name nothing but `Math` and its kin. An arrow in an argument is a new function at each call. */
const closedTexts = new BoundedMap<string, true>(1024);

function find({ fn, definition }: Declaration): Surroundings {
  const listed = definition.options.uses ? fromUses(definition) : NOTHING;
  const { text } = definition.source;
  if (!fn || closedTexts.get(text)) return listed;
  const { names } = demandsOf(text);
  const isListed = (name: string): boolean => listed.readers.has(name) || isKernelGlobal(name);
  if (listed !== NOTHING && [...names.keys()].every(isListed)) return listed;

  const wanted = [...names.keys()].filter((name) => !listed.readers.has(name));
  const own = wanted.length > 0 ? (attempt(() => fromPlugin(fn, text)) ?? fromInspector(fn, text, wanted)) : undefined;
  if (!own?.size && [...names.keys()].every(isKernelGlobal) && listed === NOTHING) closedTexts.set(text, true);
  return own ? { ...listed, readers: new Map([...own, ...listed.readers]), isComplete: true } : listed;
}

const found = new WeakMap<Declaration, Surroundings>();

export function surroundingsOf(declaration: Declaration): Surroundings {
  const known = found.get(declaration);
  const surroundings = known?.isValid() ? known : find(declaration);
  found.set(declaration, surroundings);
  return surroundings;
}

export const isClosedText = (text: string): boolean => closedTexts.get(text) === true;
