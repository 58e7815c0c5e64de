// Reads a function's scopes through V8's inspector. The session is on this thread, answers at once and opens no port.
import { attempt } from "../../core/errors.ts";
import { hasNode } from "../../core/platform.ts";
import { builtIn, type Session } from "../node.ts";

export interface Place {
  readonly scriptId: string;
  readonly lineNumber: number;
  readonly columnNumber: number;
}

export interface Inspected {
  /** Innermost first, and without the global object. Each holds copies of the variables that closures use. */
  readonly scopes: readonly { readonly description: string; readonly object: Record<string, unknown> }[];
  readonly place: Place;
}

interface Remote {
  readonly objectId: string;
  readonly value: unknown;
  readonly unserializableValue?: string;
}

interface Properties {
  readonly internalProperties?: readonly { readonly name: string; readonly value: Remote }[];
  readonly privateProperties?: readonly { readonly name: string; readonly value?: Remote }[];
}

interface Answers {
  "Runtime.evaluate": { result: Remote };
  "Runtime.callFunctionOn": { result: Remote };
  "Runtime.getProperties": Properties;
  "Runtime.releaseObjectGroup": unknown;
  "Debugger.enable": unknown;
  "Debugger.disable": unknown;
  "Debugger.getScriptSource": { scriptSource: string };
}

const objectGroup = "warpweft";

/** The protocol speaks of values by ids. They go in and out through this object, whose id is known. */
const hatch: { value?: unknown } = {};
let connection: { readonly session: Session; readonly objectId: string } | null | undefined;

function post<Method extends keyof Answers>(session: Session, method: Method, parameters = {}): Answers[Method] {
  let answer: unknown;
  session.post(method, parameters, (_, result) => {
    answer = result;
  });
  if (!answer) throw new Error(`The inspector did not answer ${method}.`);
  return answer as Answers[Method];
}

function connect(): typeof connection {
  // Theirs gives no scopes, and Deno would ask its user for a permission first.
  const { bun, deno } = builtIn("process").versions;
  if (bun ?? deno) return null;
  const session = new (builtIn("inspector").Session)();
  session.connect();
  // Under Jest this module has a global object of its own, and the inspector evaluates in the main one.
  const main = builtIn("vm").runInThisContext("globalThis");
  main.warpweftHatch = hatch;
  try {
    return { session, objectId: post(session, "Runtime.evaluate", { expression: "warpweftHatch" }).result.objectId };
  } finally {
    delete main.warpweftHatch;
  }
}

/**
 * Has `read` look at the hidden properties of an object, which `fetch` turns into values. It takes tenths of a millisecond. There
 * is no answer in a page, in Bun or Deno, or under Node's permission model.
 */
function query<T>(subject: object, read: (found: Properties, fetch: (remote: Remote) => unknown) => T): T | undefined {
  if (!hasNode) return undefined;
  if (connection === undefined) connection = attempt(connect) ?? null;
  if (!connection) return undefined;
  const { session, objectId } = connection;
  const onHatch = (functionDeclaration: string, ...values: Partial<Remote>[]): Remote =>
    post(session, "Runtime.callFunctionOn", { objectId, objectGroup, functionDeclaration, arguments: values }).result;
  const fetch = ({ objectId, value, unserializableValue }: Remote): unknown => {
    onHatch("function (value) { this.value = value; }", { objectId, value, unserializableValue });
    return hatch.value;
  };

  hatch.value = subject;
  const answer = attempt(() => {
    const remote = onHatch("function () { return this.value; }");
    return read(post(session, "Runtime.getProperties", { objectId: remote.objectId, ownProperties: true }), fetch);
  });
  hatch.value = undefined;
  attempt(() => post(session, "Runtime.releaseObjectGroup", { objectGroup }));
  return answer;
}

export const inspect = (fn: object): Inspected | undefined =>
  query(fn, ({ internalProperties = [] }, fetch) => {
    const named = (wanted: string): Remote => internalProperties.find(({ name }) => name === wanted)?.value as Remote;
    const scopes = Object.values(fetch(named("[[Scopes]]")) as Inspected["scopes"]);
    const place = named("[[FunctionLocation]]").value as Place;
    return { scopes: scopes.filter(({ description }) => description !== "Global"), place };
  });

/** By their names, which start with `#`. */
export const inspectPrivateFields = (object: object): Map<string, unknown> | undefined =>
  query(object, ({ privateProperties = [] }, fetch) => {
    return new Map(privateProperties.flatMap(({ name, value }) => (value ? [[name, fetch(value)]] : [])));
  });

export interface Scripts {
  /** The ids of all ES modules that have been loaded. */
  readonly modules: readonly string[];
  textOf(scriptId: string): string;
}

/** Only the debugger has the text of the code that runs. Starting it takes tens of milliseconds. */
export function withScripts(work: (scripts: Scripts) => void): void {
  const { session } = connection as NonNullable<typeof connection>;
  const modules: string[] = [];
  session.on("Debugger.scriptParsed", ({ params }) => params.isModule && modules.push(params.scriptId));
  try {
    post(session, "Debugger.enable");
    work({ modules, textOf: (scriptId) => post(session, "Debugger.getScriptSource", { scriptId }).scriptSource });
  } finally {
    session.removeAllListeners();
    post(session, "Debugger.disable");
  }
}
