// Results go to standard output. Progress goes to standard error, and only if a person is watching that.
import { clearLine, cursorTo } from "node:readline";

let isShowingProgress = false;

export function clearProgress(): void {
  if (!isShowingProgress) return;
  isShowingProgress = false;
  cursorTo(process.stderr, 0);
  clearLine(process.stderr, 0);
}

/** One line, which the next output replaces. */
export function showProgress(text: string): void {
  if (!process.stderr.isTTY || process.env.TERM === "dumb") return;
  clearProgress();
  // A line that wraps could not be cleared.
  process.stderr.write(text.slice(0, (process.stderr.columns || 80) - 1));
  isShowingProgress = true;
}

export function print(text: string): void {
  clearProgress();
  process.stdout.write(`${text}\n`);
}

export const printJson = (value: unknown): void => print(JSON.stringify(value, undefined, 2));

export const indented = (text: string, spaces: number): string => text.replace(/^(?=.)/gm, " ".repeat(spaces));

/** Rows whose cells line up, indented by two spaces. */
export function columns(rows: readonly (readonly string[])[]): string {
  const widthOf = (column: number): number => Math.max(...rows.map((row) => row[column].length));
  const lines = rows.map((row) => row.map((cell, column) => cell.padEnd(widthOf(column))).join("  "));
  return indented(lines.map((line) => line.trimEnd()).join("\n"), 2);
}

export function sizeOf(bytes: number): string {
  return bytes < 2 ** 30 ? `${(bytes / 2 ** 20).toFixed(1)} MiB` : `${(bytes / 2 ** 30).toFixed(1)} GiB`;
}
