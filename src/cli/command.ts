import { createRequire } from "node:module";
import { parseArgs } from "node:util";
import { DeviceError, listDevices, openDevice, UsageError } from "../index.ts";
import { CASES } from "./cases/index.ts";
import { type Result, runCases } from "./selftest.ts";

const HELP = `Usage: warpweft <command> [--json]

Commands:
  devices            List the devices here, and why each other back end has none.
  selftest [device]  Check a device, such as cpu or cuda:1, against plain JavaScript.
                     Without a name, the one that openDevice() picks.

Options:
  --json             Print one JSON document.
  -h, --help         Print this text.
  -v, --version      Print the version.

Exit status: 0 for success, 1 if a check failed, 2 for wrong arguments, 3 if the device cannot be opened.`;

const STATUS = { success: 0, failed: 1, usage: 2, noDevice: 3 } as const;

const OPTIONS = {
  json: { type: "boolean" },
  help: { type: "boolean", short: "h" },
  version: { type: "boolean", short: "v" },
} as const;

const version = (): string => createRequire(import.meta.url)("../../package.json").version;
const print = (text: string): boolean => process.stdout.write(`${text}\n`);
const printJson = (value: unknown): boolean => print(JSON.stringify(value, undefined, 2));
const gibibytes = (bytes: number): string => `${(bytes / 2 ** 30).toFixed(1)} GiB`;

async function devices(json: boolean): Promise<number> {
  const listings = await listDevices();
  if (json) {
    printJson(listings.map((entry) => (entry.available ? { ...entry, features: [...entry.features] } : entry)));
    return STATUS.success;
  }
  const row = (name: string, text: string): boolean => print(`  ${name.padEnd(9)} ${text.replaceAll("\n", " ")}`);
  print("Available:");
  for (const entry of listings) {
    if (entry.available)
      row(entry.id, [entry.name, gibibytes(entry.memoryBytes), [...entry.features].join(" ")].join(", "));
  }
  if (listings.some(({ available }) => !available)) print("\nNot available:");
  for (const entry of listings) if (!entry.available) row(entry.backend, entry.reason);
  return STATUS.success;
}

function printResult({ name, status, reason }: Result): void {
  const label = { passed: "ok  ", failed: "FAIL", skipped: "skip" }[status];
  print(`${label} ${name}${reason ? `\n     ${reason.replaceAll("\n", "\n     ")}` : ""}`);
}

async function selftest(name: string | undefined, json: boolean): Promise<number> {
  const device = await openDevice(name);
  const { backend, warpSize, memoryBytes } = device;
  const setting = { warpweft: version(), node: process.version, platform: `${process.platform} ${process.arch}` };
  if (!json) {
    print(`warpweft ${setting.warpweft} on Node ${setting.node}, ${setting.platform}`);
    print(`${backend}: ${device.name}, ${gibibytes(memoryBytes)}, warps of ${warpSize}\n`);
  }
  const results = await runCases(device, CASES, json ? undefined : printResult);
  const [passed, failed, skipped] = ["passed", "failed", "skipped"].map(
    (wanted) => results.filter(({ status }) => status === wanted).length,
  );
  const described = { backend, name: device.name, memoryBytes, warpSize, features: [...device.features] };
  if (json) printJson({ ...setting, device: described, passed, failed, skipped, results });
  else print(`\n${passed} passed, ${failed} failed, ${skipped} skipped`);
  return failed > 0 ? STATUS.failed : STATUS.success;
}

function parse(words: string[]) {
  try {
    return parseArgs({ args: words, options: OPTIONS, allowPositionals: true });
  } catch (cause) {
    // Node's message goes on to advise `--`, which is of no use here.
    throw new UsageError("bad-command", `${(cause as Error).message.split(". ")[0]}.`, { cause });
  }
}

async function dispatch(words: string[]): Promise<number> {
  const { values, positionals } = parse(words);
  const [command, ...operands] = positionals;
  if (values.help || values.version) {
    print(values.help ? HELP : version());
    return STATUS.success;
  }
  if (command !== "devices" && command !== "selftest") {
    const what = command === undefined ? "A command is missing" : `There is no command "${command}"`;
    throw new UsageError("bad-command", `${what}. Use devices or selftest.`);
  }
  const extra = operands[command === "devices" ? 0 : 1];
  if (extra !== undefined) throw new UsageError("bad-command", `"${extra}" is one argument too many for ${command}.`);
  const json = values.json ?? false;
  return command === "devices" ? devices(json) : selftest(operands[0], json);
}

/** Gives the exit status. */
export async function runCommand(words: string[]): Promise<number> {
  try {
    return await dispatch(words);
  } catch (error) {
    if (!(error instanceof UsageError || error instanceof DeviceError)) throw error;
    const isUsage = error instanceof UsageError;
    if (words.includes("--json")) printJson({ error: { code: error.code, message: error.message } });
    else console.error(`warpweft: ${error.message}${isUsage ? "\nSee warpweft --help." : ""}`);
    return isUsage ? STATUS.usage : STATUS.noDevice;
  }
}
