// Checks what a launch passes against its kernel's signature.
import { type ElementType, sameType, typeName } from "../core/element-types.ts";
import { UsageError } from "../core/errors.ts";
import { show } from "../core/shapes.ts";
import { isKernel } from "../language/compile.ts";
import type { Kernel } from "../language/index.ts";
import { isElementParameter, isRecord, isViewParameter, type Parameter } from "../language/parameters.ts";
import type { Arguments } from "./sharing.ts";
import { memberOf, pushArgument, type Subject } from "./values.ts";
import { bareAs, checkView, isView, type StridedView } from "./view.ts";

interface ViewEntry {
  readonly type: ElementType;
  readonly rank: number;
  readonly writable: boolean;
}

export function checkKernel(value: unknown, call: string): asserts value is Kernel {
  if (isKernel(value)) return;
  throw new UsageError("not-a-kernel", `${call} got ${show(value)}. Pass what kernel(signature, body) returns.`);
}

function viewArgument({ type, rank, writable }: ViewEntry, value: unknown, subject: Subject): StridedView {
  const view = isView(value) ? value : bareAs(type, checkView(value, subject()), subject);
  if (!sameType(view.type, type)) {
    throw new UsageError(
      "type-mismatch",
      `${subject()} is a view of ${typeName(view.type)}, but the signature says ${typeName(type)}.`,
    );
  }
  if (view.rank !== rank) {
    throw new UsageError(
      "rank-mismatch",
      `${subject()} has shape ${show(view.shape)}, but the signature says rank ${rank}. Use reshape or select.`,
    );
  }
  if (writable && !view.writable) {
    throw new UsageError(
      "read-only",
      `${subject()} is a read-only view, but the kernel may write it. If it does not, declare it with readonlyView.`,
    );
  }
  return view;
}

function addArgument(checked: Arguments, entry: Parameter, value: unknown, subject: Subject): void {
  if (isViewParameter(entry)) {
    checked.views.push(viewArgument(entry, value, subject));
    checked.writes.push(entry.writable);
  } else if (isElementParameter(entry)) {
    pushArgument(checked.scalars, entry, value, subject);
  } else if (isRecord(entry)) {
    if (typeof value !== "object" || value === null) {
      const names = Object.keys(entry).join(", ");
      throw new UsageError("bad-value", `${subject()} is ${show(value)}. Pass an object of the form { ${names} }.`);
    }
    for (const name of Object.keys(entry)) {
      addArgument(checked, entry[name], Reflect.get(value, name), memberOf(subject, "field", name));
    }
  } else {
    pushArgument(checked.constants, entry.type, value, subject);
  }
}

export const nameOfArgument = (index: number, kernel: string): string => `Argument ${index + 1} of kernel ${kernel}`;

export function checkArguments({ name, signature }: Kernel, values: readonly unknown[]): Arguments {
  if (values.length !== signature.length) {
    throw new UsageError(
      "argument-count",
      `Kernel ${name} takes ${signature.length} arguments after the grid, and got ${values.length}.`,
    );
  }
  const checked: Arguments = { scalars: [], constants: [], views: [], writes: [] };
  let index = 0;
  const subject = (): string => nameOfArgument(index, name);
  for (; index < values.length; index++) addArgument(checked, signature[index], values[index], subject);
  return checked;
}
