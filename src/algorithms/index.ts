export { stencil, withAcc } from "./functions.ts";
export { iota } from "./iota.ts";
export { indices, map } from "./sources.ts";
export { transform } from "./transform.ts";
export type { Border, Cursor, ElementFunction, Input, Source, StencilOptions } from "./types.ts";
