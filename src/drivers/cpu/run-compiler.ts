// Runs the C compiler as a child process.

import { closeSync, openSync } from "node:fs";
import type { Socket } from "node:net";
import { availableParallelism, constants } from "node:os";
import { DeviceError } from "../../core/errors.ts";
import { type Eventually, type Steps, settled } from "../../core/steps.ts";
import { clearTimeout, setTimeout } from "../../core/timers.ts";
import { checkDescriptors } from "../../runtime/descriptors.ts";

const MOST_OUTPUT_CHARACTERS = 2 ** 18;
const SHOWN_CHARACTERS = 2000;
/** For the pipes, and for the event loop of a call that blocks. */
const DESCRIPTORS_TO_START = 16;
/**
 * Four even on one core, as those that end while a program's next kernels are being made are heard of only afterwards.
 * Few on many, as each may take a gigabyte.
 */
const MOST_AT_ONCE = Math.max(4, Math.min(availableParallelism(), 8));

export const INSTALL_ADVICE =
  process.platform === "darwin"
    ? "Install one with `xcode-select --install`, or name one in the environment variable CC."
    : "Install gcc or clang (`apt install build-essential`, `dnf install gcc` or `apk add build-base`), or name one " +
      "in the environment variable CC.";

/**
 * The compiler has a process group of its own, so that the programs which it starts can be ended with it. Ctrl-C does
 * not reach that group, and no JavaScript runs when a process or a worker is killed. So a shell runs the compiler, and
 * meanwhile listens on a lifeline: a pipe that closes when this thread ends, however it does. Without one, the shell
 * looks every second whether the process is still there.
 */
const guard = (hasLifeline: boolean): string => `folder=$1; shift
(${hasLifeline ? "exec <&3; read -r _" : "while kill -0 $PPID; do command -p sleep 1; done"}
[ -z "$folder" ] || command -p rm -rf -- "$folder"; kill -s KILL -- -$$) >/dev/null 2>&1 &
"$@" 3<&-
status=$?
kill -s KILL $!; wait 2>/dev/null
exit $status`;
/** What a shell's status says. */
const NOT_STARTED = [126, 127];
const BY_SIGNAL = 128;

let running = 0;
const waiting: (() => void)[] = [];

/** Runs `work`, which runs compilers one at a time, once few enough others are. */
export async function inTurn<T>(work: () => Eventually<T>): Promise<T> {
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
  /** For its temporary files. It is deleted if this thread ends first. */
  readonly folder?: string;
  readonly blocking: boolean;
  /** With this the compiler keeps no process alive, and is stopped when it aborts. */
  readonly background?: AbortSignal;
}

interface Ending {
  readonly status?: number | null;
  readonly signal?: string | null;
  readonly stdout?: string;
  readonly stderr?: string;
  /** Why it did not start, or `TIMED_OUT`. */
  readonly error?: Error;
}

const TIMED_OUT = new Error("timed out");

/** A warm start runs nothing, and so does not load it. */
const childProcesses = () => process.getBuiltinModule("node:child_process");

function shellFor({ command, flags, folder, blocking }: Invocation) {
  // A caller that blocks can hold no pipe open. Bun closes a fourth pipe twice, and so ends up closing others' files.
  const hasLifeline = !blocking && !("bun" in process.versions);
  const stdio = new Array<"pipe">(hasLifeline ? 4 : 3).fill("pipe");
  // Its messages are read, so they must not be translated.
  const env = { ...process.env, LC_ALL: "C", ...(folder && { TMPDIR: folder }) };
  const words = ["-c", guard(hasLifeline), "sh", folder ?? "", ...command, ...flags];
  return { words, options: { detached: true, env, stdio } };
}

/** Node loses file descriptors when it fails to start a process for want of more, so they are counted beforehand. */
function checkRoomForPipes(): void {
  const opened: number[] = [];
  try {
    while (opened.length < DESCRIPTORS_TO_START) opened.push(openSync("/dev/null", "r"));
  } catch (error) {
    checkDescriptors(error);
  } finally {
    for (const descriptor of opened) closeSync(descriptor);
  }
}

function killGroup(pid: number | undefined): void {
  try {
    if (pid) process.kill(-pid, "SIGKILL");
  } catch {
    // It has ended already.
  }
}

function runAndBlock(invocation: Invocation): Ending {
  const { words, options } = shellFor(invocation);
  const ending = childProcesses().spawnSync("/bin/sh", words, {
    ...options,
    input: invocation.source,
    encoding: "utf8",
    maxBuffer: 2 ** 8 * MOST_OUTPUT_CHARACTERS,
    timeout: Math.ceil(invocation.seconds * 1000),
    killSignal: "SIGKILL",
  });
  const code = (ending.error as NodeJS.ErrnoException | undefined)?.code;
  if (ending.signal) killGroup(ending.pid);
  // A compiler that dies early breaks the pipe, and its exit status tells more than that.
  return { ...ending, error: code === "ETIMEDOUT" ? TIMED_OUT : ending.pid ? undefined : ending.error };
}

function runAside(invocation: Invocation): Promise<Ending> {
  const { words, options } = shellFor(invocation);
  const { background } = invocation;
  let timer: ReturnType<typeof setTimeout> | undefined;
  let giveUp: () => void;
  return new Promise<Ending>((resolve, reject) => {
    const child = childProcesses().spawn("/bin/sh", words, options);
    const output = { stdout: "", stderr: "" };
    for (const name of ["stdout", "stderr"] as const) {
      child[name]?.setEncoding("utf8").on("data", (text: string) => {
        if (output[name].length < MOST_OUTPUT_CHARACTERS) output[name] += text;
      });
    }
    child.stdin?.on("error", () => {}).write(invocation.source);
    // An orderly end waits for the event loop, which may first have the program's other kernels to compile.
    if (child.stdin?.writableLength === 0) child.stdin.destroy();
    else child.stdin?.end();
    child.on("error", reject);
    child.on("close", (status, signal) => resolve({ status, signal, ...output }));
    giveUp = (): void => {
      killGroup(child.pid);
      for (const pipe of child.stdio ?? []) pipe?.destroy();
      reject(TIMED_OUT);
    };
    // If JavaScript was busy all that time, the event loop must first hear whether the compiler has ended.
    timer = setTimeout(() => (timer = setTimeout(giveUp, 100)), invocation.seconds * 1000);
    background?.addEventListener("abort", giveUp);
    if (background) for (const handle of [child, timer, ...child.stdio]) (handle as Socket | null)?.unref?.();
  })
    .catch((error) => ({ error }))
    .finally(() => {
      clearTimeout(timer);
      background?.removeEventListener("abort", giveUp);
    });
}

function describeEnd({ status, signal }: Ending): string {
  const name = signal ?? Object.entries(constants.signals).find(([, number]) => BY_SIGNAL + number === status)?.[0];
  return name ? `was ended by ${name}` : `failed with status ${status}`;
}

/** Gives what the compiler printed. Every failure is a `DeviceError`. */
export function* runCompiler(invocation: Invocation): Steps<string> {
  checkRoomForPipes();
  const ending = yield* settled(invocation.blocking ? runAndBlock(invocation) : runAside(invocation));
  if (ending.status === 0 && !ending.error) return ending.stdout ?? "";
  const shown = `The C compiler \`${invocation.command.join(" ")}\``;
  if (ending.error === TIMED_OUT) {
    const advice = "Check that it works, or allow it more seconds in WARPWEFT_COMPILE_TIMEOUT.";
    const seconds = Math.ceil(invocation.seconds);
    throw new DeviceError("compiler-timeout", `${shown} did not finish in ${seconds} s. ${advice}`);
  }
  const said = (ending.stderr ?? "").slice(0, SHOWN_CHARACTERS).trimEnd();
  const cause = ending.error ?? new Error(said);
  checkDescriptors(cause);
  if (ending.error || NOT_STARTED.includes(ending.status as number)) {
    throw new DeviceError("no-compiler", `${shown} did not start (${cause.message}). ${INSTALL_ADVICE}`, { cause });
  }
  const advice = `Check CC and WARPWEFT_CFLAGS, and that it can build a C program. ${INSTALL_ADVICE}`;
  throw new DeviceError("compiler-failed", `${shown} ${describeEnd(ending)}. ${advice}${said && `\n${said}`}`);
}
