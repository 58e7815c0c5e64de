// Reads what kernels reported: printed lines, and the first fault.
import type { Operand, Scalar, Type } from "../../ir/nodes.ts";
import { faultError, formatMessage, type Report } from "../../ir/reports.ts";
import { valuesIn } from "../../ir/walk.ts";

export interface Reporter {
  readonly name: string;
  readonly reports: readonly Report[];
}

/** For each loaded kernel, by its id. */
export const reporters = new Map<number, Reporter>();

/** It asks for the code's reports only once it needs them, as cached code has to be generated again for that. */
export const reporterOf = (name: string, code: Pick<Reporter, "reports">): Reporter => ({
  name,
  get reports() {
    return code.reports;
  },
});

let lastId = 0;

export const newKernelId = (): number => ++lastId;

export const droppedLines = (count: number): string =>
  `warpweft: ${count} more printed lines were dropped, as there was no room for them.`;

const HEADER_WORDS = 4;

const SLOT_READERS: Readonly<Record<Type, (log: DataView, at: number) => Scalar>> = {
  bool: (log, at) => log.getInt32(at, true) !== 0,
  i32: (log, at) => log.getInt32(at, true),
  u32: (log, at) => log.getUint32(at, true),
  f32: (log, at) => log.getFloat32(at, true),
  i64: (log, at) => log.getBigInt64(at, true),
  u64: (log, at) => log.getBigUint64(at, true),
  f64: (log, at) => log.getFloat64(at, true),
};

const operandsOf = (report: Report): Operand[] =>
  report.kind === "checkIndex" ? [report.index, report.extent] : valuesIn(report.message);

/** For each report, `log` holds 8-byte words: whether it is a fault, the kernel's id, its index, a count and the values. */
export function readLog(log: DataView): { lines: string[]; error?: Error } {
  const lines: string[] = [];
  let error: Error | undefined;
  for (let at = 0; at < log.byteLength; ) {
    const [id, index, count] = [1, 2, 3].map((word) => log.getInt32(at + 8 * word, true));
    const { name, reports } = reporters.get(id)!;
    const report = reports[index];
    const values = operandsOf(report).map(({ type }, n) => SLOT_READERS[type](log, at + 8 * (HEADER_WORDS + n)));
    if (report.kind === "print") lines.push(formatMessage(report.message, values));
    else error ??= faultError(name, report, values);
    at += 8 * (HEADER_WORDS + count);
  }
  return { lines, error };
}
