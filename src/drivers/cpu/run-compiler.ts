// Runs the C compiler as a child process.
import { availableParallelism, constants } from "node:os";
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

/**
 * The compiler has a process group of its own, so that the programs which it starts can be ended with it. Ctrl-C does
 * not reach that group, and no JavaScript runs when a process or a worker is killed. So a shell runs the compiler, and
 * meanwhile listens on a pipe that closes when this thread ends, however it does.
 */
const GUARD = `folder=$1; shift
(exec <&3; read -r _; [ -z "$folder" ] || command -p rm -rf -- "$folder"; kill -s KILL 0) >/dev/null 2>&1 &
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
export async function inTurn<T>(work: () => Promise<T>): Promise<T> {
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
}

function describeEnd(status: number | null, signal: string | null): string {
  const name = signal ?? Object.entries(constants.signals).find(([, number]) => BY_SIGNAL + number === status)?.[0];
  return name ? `was ended by ${name}` : `failed with status ${status}`;
}

/** Gives what the compiler printed. Every failure is a `DeviceError`. */
export async function runCompiler({ command, flags, source, seconds, folder }: Invocation): Promise<string> {
  const { spawn } = await import("node:child_process");
  const shown = `The C compiler \`${command.join(" ")}\``;
  const notStarted = (cause: unknown): DeviceError =>
    new DeviceError("no-compiler", `${shown} did not start (${(cause as Error).message}). ${INSTALL_ADVICE}`, {
      cause,
    });
  let child: ReturnType<typeof spawn>;
  try {
    child = spawn("/bin/sh", ["-c", GUARD, "sh", folder ?? "", ...command, ...flags], {
      detached: true,
      stdio: ["pipe", "pipe", "pipe", "pipe"],
      // Its messages are read, so they must not be translated.
      env: { ...process.env, LC_ALL: "C", ...(folder && { TMPDIR: folder }) },
    });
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
      const advice = `Check CC and WARPWEFT_CFLAGS, and that it can build a C program. ${INSTALL_ADVICE}`;
      const said = output.stderr.slice(0, SHOWN_CHARACTERS).trimEnd();
      if (NOT_STARTED.includes(status as number)) return reject(notStarted(new Error(said)));
      reject(
        new DeviceError("compiler-failed", `${shown} ${describeEnd(status, signal)}. ${advice}${said && `\n${said}`}`),
      );
    });
    const giveUp = (): void => {
      kill();
      const advice = "Check that it works, or allow it more seconds in WARPWEFT_COMPILE_TIMEOUT.";
      reject(new DeviceError("compiler-timeout", `${shown} did not finish in ${Math.ceil(seconds)} s. ${advice}`));
    };
    // If JavaScript was busy all that time, the event loop must first hear whether the compiler has ended.
    timer = setTimeout(() => (timer = setTimeout(giveUp, 100)), seconds * 1000);
  }).finally(() => clearTimeout(timer));
}
