// The type of a value that the library computes from users' functions, for which it must then make room.
import type { ScalarType } from "../core/element-types.ts";
import { bodyOf, type Kernel } from "./kernel.ts";
import type { Context } from "./lower/context.ts";
import { operandOf } from "./lower/conversions.ts";
import { lowerKernel } from "./lower/entry.ts";
import type { Value } from "./lower/values.ts";

/** A scalar, an object or an array. The keys of an array are its indices. */
export type ValueType =
  ScalarType | { readonly isArray: boolean; readonly parts: readonly (readonly [key: string, type: ValueType])[] };

function typeOfValue(cx: Context, value: Value): ValueType {
  if (value.kind !== "aggregate") return operandOf(cx, value).type;
  const { keys, items } = value;
  return { isArray: !keys, parts: items.map((item, n) => [keys?.[n] ?? String(n), typeOfValue(cx, item)]) };
}

/** The type of what the kernel's body returns. */
export function returnedType(kernel: Kernel): ValueType {
  // A body that never returns has no value of any type.
  let type: ValueType = "i32";
  lowerKernel(bodyOf(kernel), kernel.signature, [1, 1, 1], kernel.options.warpSize ?? 1, [], (cx, returned) => {
    type = typeOfValue(cx, returned);
  });
  return type;
}
