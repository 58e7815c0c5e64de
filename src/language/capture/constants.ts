// Proves that a function's outer variables keep their values, so that a launch need not ask the inspector for them.
// The proof reads the script that V8 runs, which under tsx or Vitest is not the file on the disk.
import { type Options, type Program, parse } from "acorn";
import { attempt } from "../../core/errors.ts";
import { builtIn } from "../node.ts";
import { namesIn } from "../syntax/declarations.ts";
import {
  type Analysis,
  analyse,
  type Binding,
  leaves,
  MODULE_PARAMETERS,
  nameOf,
  referencesIn,
} from "../syntax/references.ts";
import { type Place, type Scripts, withScripts } from "./inspector.ts";

/** By then, asking for variables has cost about as much as starting the debugger does. */
const QUERIES_BEFORE_PROOF = 200;
/** When the debugger stops, V8 forgets which blocks have run, and a report of coverage would then flatter. */
const MAY_MEASURE_COVERAGE = ["NODE_V8_COVERAGE", "VITEST", "JEST_WORKER_ID"];
const LINE_END = /\r\n?|[\n\u2028\u2029]/g;
const OPTIONS: Options = { ecmaVersion: "latest", allowReturnOutsideFunction: true };

interface Script {
  readonly text: string;
  readonly lineStarts: readonly number[];
  readonly analysis: Analysis;
  /** What each export stands for. One from another module has only its name there. */
  readonly exports: ReadonlyMap<string, Pick<Binding, "changes" | "imported"> | undefined>;
  /** For the names that it imports and that have been followed, whether they may change. */
  readonly imports: Map<string, boolean>;
}

/** Without a script where its text cannot be read. */
const scripts = new Map<string, Script | undefined>();
let queries = 0;

function exportsOf({ body }: Program, { topLevel }: Analysis): Script["exports"] {
  const found = new Map<string, Pick<Binding, "changes" | "imported"> | undefined>();
  for (const statement of body) {
    if (statement.type !== "ExportNamedDeclaration") continue;
    const { declaration, specifiers, source } = statement;
    const declared =
      declaration?.type === "VariableDeclaration" ? declaration.declarations : [declaration ?? []].flat();
    for (const name of declared.flatMap(({ id }) => namesIn(id))) found.set(name, topLevel.get(name));
    for (const { local, exported } of specifiers) {
      found.set(nameOf(exported), source ? { changes: false, imported: nameOf(local) } : topLevel.get(nameOf(local)));
    }
  }
  return found;
}

function load(id: string, text: string, isModule: boolean): Script | undefined {
  if (!scripts.has(id)) {
    const program = attempt(() => parse(text, { ...OPTIONS, sourceType: isModule ? "module" : "script" }));
    const analysis = program && analyse([program]);
    // A direct `eval` may assign to anything.
    const isOpen = !analysis || analysis.references.some(({ path }) => path[0] === "eval");
    const lineStarts = [0, ...Array.from(text.matchAll(LINE_END), ({ 0: end, index }) => index + end.length)];
    const exports = program && analysis ? exportsOf(program, analysis) : new Map();
    scripts.set(id, isOpen ? undefined : { text, lineStarts, analysis, exports, imports: new Map() });
  }
  return scripts.get(id);
}

/** An import follows its export. Instead of resolving the import, this asks every module that exports such a name. */
function mayChange(exported: string, modules: ReadonlyMap<string, string>): boolean {
  // A Set's iterator also meets what is added on the way.
  const names = new Set([exported]);
  for (const name of names) {
    const word = `(?<![\\w$])${name.replace(/\W/g, "\\$&")}(?![\\w$])`;
    const inList = new RegExp(`\\bexport\\s*\\{[^}]*${word}`);
    const declared = new RegExp(`\\bexport\\s+(?:async\\s+)?(?:function|class)[\\s*]+${word}`);
    for (const [id, text] of name === "*" ? [] : modules) {
      const isVariable = (): boolean => /\bexport\s+(let|var)\b/.test(text) && new RegExp(word).test(text);
      if (!inList.test(text) && !declared.test(text) && !isVariable()) continue;
      const script = load(id, text, true);
      const binding = script?.exports.get(name);
      if (!script || binding?.changes) return true;
      if (binding?.imported) names.add(binding.imported);
    }
  }
  return false;
}

function outerReferences(script: Script, text: string, { lineNumber, columnNumber }: Place): Analysis["references"] {
  const offset = script.lineStarts[lineNumber] + columnNumber;
  const start = script.text.lastIndexOf(text, offset);
  const span = { start, end: start + text.length };
  return start < 0 || !(offset < span.end)
    ? []
    : referencesIn(script.analysis, span).filter((one) => leaves(one, span));
}

/** Nothing until the script has been read, and the function's imports followed. */
function constantsOf(text: string, place: Place): Set<string> | undefined {
  const script = scripts.get(place.scriptId);
  if (!script) return scripts.has(place.scriptId) ? new Set() : undefined;
  const isAssigned = (name: string): boolean =>
    script.analysis.references.some(({ path, use }) => use === "write" && path[0] === name);
  const names = new Set<string>();
  for (const { path, binding } of outerReferences(script, text, place)) {
    const [name] = path;
    const ownChanges = binding ? binding.changes : !MODULE_PARAMETERS.includes(name) || isAssigned(name);
    const changes = binding?.imported ? script.imports.get(binding.imported) : ownChanges;
    if (changes === undefined) return undefined;
    if (!changes) names.add(name);
  }
  return names;
}

/** The functions that wait for the debugger, by their places. */
const waiting = new Map<string, readonly [text: string, place: Place]>();

function readWaiting({ modules, textOf }: Scripts): void {
  let moduleTexts: Map<string, string> | undefined;
  for (const [text, place] of waiting.values()) {
    const { scriptId } = place;
    const script =
      scripts.get(scriptId) ?? load(scriptId, attempt(() => textOf(scriptId)) ?? "", modules.includes(scriptId));
    for (const { binding } of script ? outerReferences(script, text, place) : []) {
      const name = binding?.imported;
      if (name === undefined || script?.imports.has(name)) continue;
      moduleTexts ??= new Map(modules.map((id) => [id, attempt(() => textOf(id)) ?? ""]));
      script?.imports.set(name, mayChange(name, moduleTexts));
    }
  }
}

/**
 * The outer names of the function that nothing assigns to. Call it after each query that the answer would have spared:
 * it gives none until there have been enough of them.
 */
export function provenConstants(text: string, place: Place): ReadonlySet<string> | undefined {
  const known = constantsOf(text, place);
  if (known || MAY_MEASURE_COVERAGE.some((name) => builtIn("process").env[name])) return known;
  waiting.set(Object.values(place).join(), [text, place]);
  if (++queries < QUERIES_BEFORE_PROOF) return undefined;
  attempt(() => withScripts(readWaiting));
  waiting.clear();
  queries = 0;
  return constantsOf(text, place);
}
