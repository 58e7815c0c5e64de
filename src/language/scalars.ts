// The types of numbers inside a kernel, for those who write kernel text and never see the IR.
export type { Scalar, Type } from "../ir/nodes.ts";
export { coerce, INTEGER_RANGES, isBigint, loadedType } from "../ir/types.ts";
