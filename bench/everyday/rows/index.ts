import type { Row } from "../row.ts";
import * as acrossRows from "./across-rows.ts";
import * as alongRows from "./along-rows.ts";
import * as grids from "./grids.ts";
import * as totals from "./totals.ts";

const FILES = { "along-rows": alongRows, "across-rows": acrossRows, grids, totals };

/** Each row by its name, with the file that has its C peer. */
export const ROWS = Object.fromEntries(
  Object.entries(FILES).flatMap(([file, rows]) =>
    Object.entries<Row>(rows).map(([name, row]) => [name, { file, row }] as const),
  ),
);
