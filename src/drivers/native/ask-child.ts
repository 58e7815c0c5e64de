// Drivers that bring their own LLVM crash when they share a process, so merely listing them must not load them here.
import { execFile } from "node:child_process";
import { DeviceError } from "../../core/errors.ts";

const PROBE_MILLISECONDS = 30_000;

/** The value of an expression of CommonJS, or of the promise that it gives, through JSON from another process. */
export async function askChildProcess<Answer>(expression: string, library: string, advice: string): Promise<Answer> {
  // Drivers print things too, so the answer has a line of its own.
  const reply = `(answer) => process.stdout.write("\\ndevices:" + JSON.stringify(answer) + "\\n", () => process.exit())`;
  const script = `Promise.resolve(${expression}).then(${reply})`;
  const evaluate = "deno" in process.versions ? ["eval", "--ext=cjs"] : ["-e"];
  const env = { ...process.env, NODE_OPTIONS: "", ELECTRON_RUN_AS_NODE: "1" };
  const [failure, output] = await new Promise<[{ signal?: string; code?: unknown } | null, string]>((resolve) => {
    const options = { env, timeout: PROBE_MILLISECONDS, windowsHide: true };
    execFile(process.execPath, [...evaluate, script], options, (error, stdout) => resolve([error, stdout]));
  });
  const line = /^devices:(.*)$/m.exec(output);
  if (line) return JSON.parse(line[1]);
  throw new DeviceError(
    "unusable-library",
    `The process that asked ${library} for its devices failed (${failure?.signal ?? failure?.code}). ${advice}`,
    { cause: failure },
  );
}
