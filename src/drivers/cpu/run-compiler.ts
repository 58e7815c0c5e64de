// Runs the C compiler as a child process.
import { rmSync } from "node:fs";
import { availableParallelism } from "node:os";
import { DeviceError } from "../../core/errors.ts";

const MOST_OUTPUT_CHARACTERS = 2 ** 18;
const SHOWN_CHARACTERS = 2000;
/** Two even on one core, so that the pool and the first kernel overlap; few on many, as each may take a gigabyte. */
const MOST_AT_ONCE = Math.max(2, Math.min(availableParallelism(), 8));

export const INSTALL_ADVICE =
  process.platform === "darwin"
    ? "Install one with `xcode-select --install`, or name one in the environment variable CC."
    : "Install gcc or clang (`apt install build-essential`, `dnf install gcc` or `apk add build-base`), or name one " +
      "in the environment variable CC.";

const cleanUps = new Set<() => void>();

function cleanUpAll(): void {
  for (const cleanUp of [...cleanUps].reverse()) cleanUp();
}

/** Runs `cleanUp` if the process exits before the function that this returns is called. */
function atExit(cleanUp: () => void): () => void {
  if (cleanUps.size === 0) process.on("exit", cleanUpAll);
  cleanUps.add(cleanUp);
  return () => {
    cleanUps.delete(cleanUp);
    if (cleanUps.size === 0) process.off("exit", cleanUpAll);
  };
}

/** Removes the folder after the work, however that ends. */
export async function withFolder<T>(folder: string, work: () => Promise<T>): Promise<T> {
  const remove = (): void => {
    try {
      rmSync(folder, { recursive: true, force: true });
    } catch {
      // A temporary folder that stays behind does no harm.
    }
  };
  const forget = atExit(remove);
  try {
    return await work();
  } finally {
    forget();
    remove();
  }
}

let running = 0;
const waiting: (() => void)[] = [];

async function inTurn<T>(work: () => Promise<T>): Promise<T> {
  if (running < MOST_AT_ONCE) running++;
  else await new Promise<void>((resolve) => waiting.push(resolve));
  try {
    return await work();
  } finally {
    const next = waiting.shift();
    if (next) next();
    else running--;
  }
}

export interface Invocation {
  readonly command: readonly string[];
  readonly flags: readonly string[];
  /** Goes to the compiler's standard input. */
  readonly source: string;
  readonly seconds: number;
}

async function spawnCompiler({ command, flags, source, seconds }: Invocation): Promise<string> {
  const { spawn } = await import("node:child_process");
  const shown = `The C compiler \`${command.join(" ")}\``;
  const notStarted = (cause: unknown): DeviceError =>
    new DeviceError("no-compiler", `${shown} did not start (${(cause as Error).message}). ${INSTALL_ADVICE}`, {
      cause,
    });
  let child: ReturnType<typeof spawn>;
  try {
    // In a process group of its own, so that the programs which it starts can be ended with it.
    child = spawn(command[0], [...command.slice(1), ...flags], { detached: true });
  } catch (cause) {
    throw notStarted(cause);
  }
  const kill = (): void => {
    try {
      if (child.pid) process.kill(-child.pid, "SIGKILL");
    } catch {
      // It has ended already.
    }
    for (const pipe of child.stdio ?? []) pipe?.destroy();
  };
  const forget = atExit(kill);
  let timer: ReturnType<typeof setTimeout> | undefined;
  return new Promise<string>((resolve, reject) => {
    const output = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"] as const) {
      child[name]?.setEncoding("utf8").on("data", (text: string) => {
        if (output[name].length < MOST_OUTPUT_CHARACTERS) output[name] += text;
      });
    }
    // A compiler that dies early breaks the pipe, and its exit status tells more than that.
    child.stdin?.on("error", () => {}).end(source);
    child.on("error", (cause) => reject(notStarted(cause)));
    child.on("close", (status, signal) => {
      if (status === 0) return resolve(output.stdout);
      const how = signal ? `was ended by ${signal}` : `failed with status ${status}`;
      const advice = `Check CC and WARPWEFT_CFLAGS, and that it can build a C program. ${INSTALL_ADVICE}`;
      const said = output.stderr.slice(0, SHOWN_CHARACTERS).trimEnd();
      reject(new DeviceError("compiler-failed", `${shown} ${how}. ${advice}${said && `\n${said}`}`));
    });
    const giveUp = (): void => {
      kill();
      const advice = "Check that it works, or allow it more seconds in WARPWEFT_COMPILE_TIMEOUT.";
      reject(new DeviceError("compiler-timeout", `${shown} did not finish in ${Math.ceil(seconds)} s. ${advice}`));
    };
    // If JavaScript was busy all that time, the event loop must first hear whether the compiler has ended.
    timer = setTimeout(() => (timer = setTimeout(giveUp, 100)), seconds * 1000);
  }).finally(() => {
    clearTimeout(timer);
    forget();
  });
}

/** Gives what the compiler printed. Every failure is a `DeviceError`. */
export const runCompiler = (invocation: Invocation): Promise<string> => inTurn(() => spawnCompiler(invocation));
