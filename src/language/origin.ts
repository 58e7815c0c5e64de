// Which line of the program called into the library.
import { hasNode } from "../core/platform.ts";
import type { Position } from "../core/source.ts";
import { type Frame, openFile, plainPath } from "./program-files.ts";

/** The place that the user wrote, and the frames that led to it. */
export interface Call extends Position {
  /** As a stack trace shows it, which the runtime may have taken through a source map. */
  readonly shown: Frame;
  /** In the code that runs. */
  readonly running: Frame;
}

export type Origin = Call | undefined;

// V8 writes "at name (file:1:2)" or "at file:1:2", and the other engines "name@file:1:2".
const FRAME = /^(?:\s*at (?:async )?(?:.*? \()?|[^@]*@)(.+?):(\d+):(\d+)\)?$/;
/** This file, in the sources or in the built package, and the folder that the library is in. */
const OWN_FILE = /^(.*[\\/])(?:language[\\/]origin\.ts|chunks[\\/]core\.js)$/;
/** An algorithm makes its kernels further down than the usual ten frames reach. */
const FRAMES_KEPT = 24;

function framesOf({ stack }: Pick<Error, "stack">): Frame[] {
  return String(stack)
    .split("\n")
    .flatMap((text) => {
      const [, file, line, column] = FRAME.exec(text) ?? [];
      return file && !file.startsWith("node:") ? [{ file: plainPath(file), line: +line, column: +column }] : [];
    });
}

/** Through `Reflect`, which does not throw where the built-ins are frozen. */
function withErrorSetting<T>(name: string, value: unknown, work: () => T): T {
  const [had, before] = [name in Error, Reflect.get(Error, name)];
  Reflect.set(Error, name, value);
  try {
    return work();
  } finally {
    if (had) Reflect.set(Error, name, before);
    else Reflect.deleteProperty(Error, name);
  }
}

const unmapped = (_: Error, sites: readonly object[]): string => sites.map((site) => `at ${site}`).join("\n");

const written = (frame: Frame): Frame => openFile(frame.file)?.original(frame) ?? frame;

const formatted = ([first, second]: readonly Pick<Error, "stack">[]): Pick<Error, "stack">[] => [
  { stack: first.stack },
  { stack: withErrorSetting("prepareStackTrace", unmapped, () => second.stack) },
];

function callOf(stacks: readonly Pick<Error, "stack">[], depth: number): Origin {
  const [shown, running] = stacks.map(framesOf);
  const root = shown[0] && OWN_FILE.exec(written(shown[0]).file)?.[1];
  // In a bundle without a source map the library has no files of its own, and only the count of frames is left.
  const index = root ? shown.findIndex((frame) => !written(frame).file.startsWith(root)) : depth;
  const frame = shown[index];
  return (
    frame && { ...written(frame), shown: frame, running: running.length === shown.length ? running[index] : frame }
  );
}

/**
 * Notes who called into the library, and returns a function that tells. Formatting a stack costs far more than
 * capturing it, so that waits until an error asks. Until then the frames' functions and receivers stay alive, unless
 * `formatsNow`. `depth` is the least number of the library's own frames.
 */
export function captureOrigin(depth: number, formatsNow = false): () => Origin {
  const limit = Reflect.get(Error, "stackTraceLimit");
  Reflect.set(Error, "stackTraceLimit", FRAMES_KEPT);
  // Two, as an error's stack is formatted only once.
  let errors: Pick<Error, "stack">[] = [new Error(), new Error()];
  Reflect.set(Error, "stackTraceLimit", limit);
  if (formatsNow) errors = formatted(errors);
  let found: { readonly call: Origin } | undefined;
  return () => {
    found ??= { call: callOf(formatted(errors), depth) };
    return found.call;
  };
}

/** What stands before a call in `const blur: Kernel = ww.kernel(`, `this.blur = kernel(` and `{ blur: kernel(`. */
const ASSIGNED = /(?:([\w$]+)\s*(?::[^=;,\n]*)?=|[{,]\s*([\w$]+)\s*:)\s*(?:\/\*.*?\*\/\s*)?(?:\(0, ?)?[\w$.]*\)?$/;
const CHARACTERS_READ = 200;

/** The variable or property that the running call of `callee` is assigned to, if its file can be read. */
export function assignedName(callee: object): string | undefined {
  if (!hasNode) return undefined;
  const trace = { stack: "" };
  const [call] = withErrorSetting("stackTraceLimit", 1, () => {
    Reflect.get(Error, "captureStackTrace")?.(trace, callee as () => void);
    return framesOf(trace);
  });
  const file = call && openFile(call.file);
  const end = file?.offsetOf(call) ?? 0;
  const match = file && ASSIGNED.exec(file.text.slice(Math.max(0, end - CHARACTERS_READ), end));
  return match?.[1] ?? match?.[2];
}
