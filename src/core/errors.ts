/** The base of every error that warpweft raises. `code` is stable; the message may change. */
export class WarpweftError extends Error {
  /** The name of its class. */
  override readonly name: string = "WarpweftError";
  /** What went wrong, as a name that does not change between versions, such as `"index-out-of-bounds"`. */
  readonly code: string;
  /** Set if several tasks have failed: all their errors, in order. Its own class and code are those of the first. */
  declare readonly errors?: readonly unknown[];

  constructor(code: string, message: string, options?: { cause?: unknown; errors?: readonly unknown[] }) {
    super(message, options);
    this.code = code;
    if (options?.errors) Object.defineProperty(this, "errors", { value: options.errors });
  }
}

/** Wrong arguments. It is thrown at the call, and nothing was enqueued. */
export class UsageError extends WarpweftError {
  /** The name of its class. */
  override readonly name: string = "UsageError";
}

/** A function that is not in the kernel language. */
export class CompileError extends WarpweftError {
  /** The name of its class. */
  override readonly name: string = "CompileError";
}

/** A fault in a running kernel, such as an index out of bounds. */
export class KernelError extends WarpweftError {
  /** The name of its class. */
  override readonly name: string = "KernelError";
}

/** A device that is absent, lost, out of memory, or lacks something that a kernel needs. */
export class DeviceError extends WarpweftError {
  /** The name of its class. */
  override readonly name: string = "DeviceError";
}

/** For what the library can do without: a file may be gone, a source map broken, or the inspector denied. */
export function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
