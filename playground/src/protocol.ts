// What the page asks of a worker. The user's code runs only in workers, which the page can end at any time.

export const TARGETS = ["cuda", "wgsl", "c"] as const;
export type Target = (typeof TARGETS)[number];

export interface Picture {
  readonly shape: readonly [height: number, width: number];
  readonly pixels: Uint32Array<ArrayBuffer>;
}

export interface Frame extends Picture {
  readonly milliseconds: number;
}

/** A stretch of the program's text, as offsets, and the line that it starts on. */
export interface Span {
  readonly line: number;
  readonly from: number;
  readonly to: number;
}

export interface Problem {
  readonly title: string;
  readonly message: string;
  readonly spans: readonly Span[];
}

/** A back end with its device's name, or the reason why it has none. */
export interface DeviceChoice {
  readonly backend: string;
  readonly isAvailable: boolean;
  readonly note: string;
}

export interface Service {
  devices(): Promise<DeviceChoice[]>;
  /** The code of every kernel that the program exports. */
  generate(text: string): Promise<Record<Target, string>>;
  /** Sets the program up on a device, and gives the device's name. */
  start(text: string, picture: Picture, backend: string): Promise<string>;
  /** Sets the program up with no compiler: its kernels are called as they stand. */
  startPlain(text: string, picture: Picture): Promise<void>;
  draw(frame: number): Promise<Frame>;
}

export interface Request {
  readonly method: keyof Service;
  readonly values: unknown[];
}

export type Reply = { readonly result: unknown } | { readonly problem: Problem };
