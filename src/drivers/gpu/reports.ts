// Reads what GPU kernels reported: printed lines, and the first fault.
import { LOG_BYTES, LOG_HEADER_BYTES, MOST_FAULT_VALUES, RECORD_HEADER_WORDS } from "../../codegen/gpu-c/abi.ts";
import type { CheckIndex, Print, Require, Scalar, Type } from "../../ir/nodes.ts";
import { faultError, formatMessage, type Report } from "../../ir/reports.ts";
import { coerce } from "../../ir/types.ts";
import { valuesIn } from "../../ir/walk.ts";

/** For each loaded kernel, by its id. */
export const reporters = new Map<number, { readonly name: string; readonly reports: readonly Report[] }>();

let lastId = 0;

/** Gives the kernel its id. */
export function addReporter(name: string, reports: readonly Report[]): number {
  reporters.set(++lastId, { name, reports });
  return lastId;
}

function readValue(bytes: DataView, at: number, type: Type): Scalar {
  if (type === "f32") return bytes.getFloat32(at, true);
  return type === "f64" ? bytes.getFloat64(at, true) : coerce(type, bytes.getBigUint64(at, true));
}

function readRecord(bytes: DataView, at: number, mostValues: number) {
  const { name, reports } = reporters.get(bytes.getUint32(at, true))!;
  const report = reports[bytes.getUint32(at + 4, true)];
  const operands = report.kind === "checkIndex" ? [report.index, report.extent] : valuesIn(report.message);
  const first = at + 4 * RECORD_HEADER_WORDS;
  const values = operands.slice(0, mostValues).map(({ type }, n) => readValue(bytes, first + 8 * n, type));
  return { name, report, values, end: first + 8 * values.length };
}

/** The error in a fault buffer, if there is one. */
export function readFault(fault: DataView): Error | undefined {
  if (fault.getUint32(0, true) === 0) return undefined;
  const { name, report, values } = readRecord(fault, 0, MOST_FAULT_VALUES);
  return faultError(name, report as CheckIndex | Require, values);
}

/** From a log's header: how many of its bytes, the header's included, must be read and then cleared. 0 if none. */
export function usedLogBytes(header: DataView): number {
  const words = header.getUint32(0, true);
  return words === 0 ? 0 : Math.min(LOG_BYTES, LOG_HEADER_BYTES + 4 * words);
}

/** The lines in the used bytes of a log. */
export function readLog(log: DataView): string[] {
  const lines: string[] = [];
  for (let at = LOG_HEADER_BYTES; at < log.byteLength && log.getUint32(at, true) !== 0; ) {
    const { report, values, end } = readRecord(log, at, Number.POSITIVE_INFINITY);
    lines.push(formatMessage((report as Print).message, values));
    at = end;
  }
  const dropped = log.getUint32(4, true);
  if (dropped > 0) lines.push(`warpweft: ${dropped} more lines did not fit. Print less, or wait more often.`);
  return lines;
}
