export { filter } from "./filter.ts";
export { stencil, withAcc } from "./functions.ts";
export { histogram } from "./histogram.ts";
export { iota } from "./iota.ts";
export { reduce, reduceInto } from "./reduce.ts";
export { scan } from "./scan.ts";
export { sort } from "./sort.ts";
export { indices, map } from "./sources.ts";
export { transform } from "./transform.ts";
export type {
  Border,
  Cursor,
  ElementFunction,
  HistogramRange,
  Input,
  Operator,
  ReduceIntoOptions,
  ReduceOptions,
  ScanOptions,
  SortOptions,
  Source,
  StencilOptions,
} from "./types.ts";
