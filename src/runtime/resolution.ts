// Which program a launch runs, on what grid, and what that does with each view.
import { type ElementType, isCompoundType } from "../core/element-types.ts";
import { CompileError } from "../core/errors.ts";
import { sameShape, volumeOf } from "../core/shapes.ts";
import type { Overlap } from "../ir/analysis/dependence.ts";
import type { Dim3, Operand, Program, Scalar } from "../ir/nodes.ts";
import type { LaunchSizes, Narrowings } from "../ir/numbers/variants.ts";
import {
  isLibraryKernel,
  type Programs,
  programsOf,
  type Snapshot,
  type Specialisation,
  suitsExtents,
} from "../language/compile.ts";
import type { Kernel } from "../language/index.ts";
import type { Access, Declared } from "./contents.ts";
import type { Context } from "./context.ts";
import type { DeviceInfo } from "./driver.ts";
import { blockFor, blocksFor, type CheckedGrid, fitBlock, LINE, rowOfBlocks, sameGrid } from "./grid.ts";
import { checkBlockSize, checkWarpSize, traitsOf } from "./requirements.ts";
import { type Arguments, argumentFor, inOrder, overlapsAmong, type Placement } from "./sharing.ts";
import { StridedView } from "./view.ts";

export interface Request {
  readonly kernel: Kernel;
  /** The kernel with what it captures, as that is now. */
  readonly body: Snapshot;
  readonly grid: CheckedGrid;
  /** The hidden scalars are among them. */
  readonly given: Arguments;
  readonly declared: Declared | undefined;
}

/** A placement before the sizes of its numbers have picked a program. */
type Specialised = Omit<Placement, "program"> & { readonly programs: Narrowings };

function sameScalars(a: readonly Scalar[], b: readonly Scalar[]): boolean {
  for (let n = 0; n < a.length; n++) if (!Object.is(a[n], b[n])) return false;
  return true;
}

const lastPrograms = new WeakMap<Snapshot, { readonly wanted: Specialisation; readonly programs: Programs }>();

/** Most launches repeat the kernel's last specialisation, and comparing with it is cheaper than making a key. */
function programsFor(kernel: Kernel, body: Snapshot, wanted: Specialisation): Narrowings {
  const last = lastPrograms.get(body);
  const isSame =
    last?.wanted.warpSize === wanted.warpSize &&
    last.wanted.overlaps === wanted.overlaps &&
    last.wanted.lacksF64 === wanted.lacksF64 &&
    sameShape(last.wanted.blockDim, wanted.blockDim) &&
    sameScalars(last.wanted.constants, wanted.constants) &&
    suitsExtents(last.programs, wanted);
  if (isSame) return last.programs.narrowings;
  const programs = programsOf(kernel, wanted, body);
  lastPrograms.set(body, { wanted, programs });
  return programs.narrowings;
}

/** A kernel may compile for its own block shape and not for another. */
function attempt(compile: () => Narrowings): Narrowings | undefined {
  try {
    return compile();
  } catch (error) {
    // One that is too large would only take as long again to refuse.
    if (error instanceof CompileError && error.code !== "too-large") return undefined;
    throw error;
  }
}

function specialise(
  { kernel, body, grid, given }: Request,
  context: Context,
  overlaps: readonly Overlap[],
): Specialised {
  const { device, driver } = context;
  const warpSize = kernel.options.warpSize ?? device.warpSize;
  if (warpSize !== device.warpSize) checkWarpSize(warpSize, driver.info, `Kernel ${kernel.name}`);
  const { constants } = given;
  const views = given.views.map(StridedView.plainLayoutOf);
  const typeAt = (n: number): ElementType => given.views[n].type;
  // The library's kernels copy no rows, so only their structs need another program.
  const seen = overlaps.filter(({ views: [a] }) => !isLibraryKernel(kernel) || isCompoundType(typeAt(a)));
  const shared = seen.length > 0 ? seen : undefined;
  const lacksF64 = !device.features.has("f64");
  const compile = (blockDim: Dim3): Narrowings =>
    programsFor(kernel, body, { blockDim, warpSize, constants, lacksF64, overlaps: shared, views });
  const onGrid = (blockDim: Dim3, gridDim: Dim3) => ({ programs: compile(blockDim), gridDim, sweep: undefined });
  const { blocks, threads, elements } = grid;
  const line = fitBlock(LINE, device.maxThreadsPerBlock);
  if (threads) checkBlockSize(kernel.name, threads, device);
  if (threads && volumeOf(threads) === 0) return onGrid(line, [0, 0, 0]);
  if (blocks) {
    const asked = onGrid(threads, blocks);
    const count = volumeOf(blocks) * volumeOf(threads);
    // A processor has no use for a grid's shape, and plans its loops only without one.
    const isOpen = ["cpu", "wasm"].includes(device.backend) && count > 1 && !isLibraryKernel(kernel);
    return isOpen && asked.programs.ignoresGridShape ? { ...asked, sweep: count } : asked;
  }

  // All sweeps of a kernel share one block shape, whatever their own.
  const blockDim = threads ?? fitBlock(blockFor(elements), device.maxThreadsPerBlock);
  const trial = threads || blockDim === line ? compile(blockDim) : attempt(() => compile(line));
  if (!trial?.ignoresGridShape) return onGrid(blockDim, blocksFor(elements, blockDim));
  const sweep = volumeOf(elements);
  return { programs: trial, gridDim: rowOfBlocks(sweep, threads ?? line), sweep };
}

/** It holds neither memory nor the device, as it lives for as long as its kernel. */
export class Resolution {
  readonly placement: Placement;
  /** The program before its loops were shared out. */
  readonly written: Program;
  readonly accesses: readonly Access[];
  readonly isAliased: boolean;
  readonly isLibrary: boolean;
  readonly #programs: Narrowings;
  readonly #sizes: LaunchSizes;
  /** The places of the scalars that the order of the loops, or an access, has rested on. */
  readonly #asked: number[] = [];
  readonly #info: DeviceInfo;
  readonly #grid: CheckedGrid;
  readonly #constants: readonly Scalar[];
  readonly #declared: Declared | undefined;

  constructor(request: Request, context: Context, overlaps: readonly Overlap[]) {
    const { kernel, grid, given, declared } = request;
    const { programs, gridDim, sweep } = specialise(request, context, overlaps);
    const views = given.views.map(StridedView.plainLayoutOf);
    this.#programs = programs;
    this.#sizes = { scalars: given.scalars, views, gridDim: sweep === undefined ? gridDim : undefined };
    this.#info = context.driver.info;
    this.#grid = grid;
    this.#constants = given.constants;
    this.#declared = declared;

    const program = programs.for(this.#sizes);
    const argument = (operand: Operand): Scalar => {
      const place = operand.kind === "variable" ? program.scalars.indexOf(operand) : -1;
      if (place >= 0) this.#asked.push(place);
      return argumentFor(operand, program, given);
    };
    const planned = { program, gridDim, sweep };
    this.written = program;
    this.isAliased = overlaps.length > 0;
    this.isLibrary = isLibraryKernel(kernel);
    this.placement = this.isLibrary ? planned : inOrder(planned, argument, overlaps, context);
    this.accesses = traitsOf(this.placement.program).views.map(({ access, setsUpTo }, n) => {
      const isWhole = (end: Operand, axis: number): boolean => Number(argument(end)) >= views[n].shape[axis];
      return declared?.[n] ?? (setsUpTo?.every(isWhole) ? "overwrite" : access);
    });
  }

  /** Whether other scalars would have come out the same. */
  holdsForScalars(others: readonly Scalar[]): boolean {
    const { scalars, views, gridDim } = this.#sizes;
    for (const place of this.#asked) if (!Object.is(others[place], scalars[place])) return false;
    if (!this.#programs.tellsApart(scalars, others)) return true;
    return this.#programs.for({ scalars: others, views, gridDim }) === this.written;
  }

  /** The same for another launch of its kernel, if in neither the views overlap. */
  holdsFor({ grid, given: { views, constants, scalars }, declared }: Request, context: Context): boolean {
    if (context.driver.info !== this.#info || declared !== this.#declared || !sameGrid(grid, this.#grid)) return false;
    for (let n = 0; n < views.length; n++) {
      if (!sameShape(StridedView.plainLayoutOf(views[n]).shape, this.#sizes.views[n].shape)) return false;
    }
    return sameScalars(constants, this.#constants) && this.holdsForScalars(scalars);
  }
}

const lastResolutions = new WeakMap<Snapshot, Resolution>();

/** A kernel's next launch is most often on views of the same shapes as its last one. */
export function resolve(request: Request, context: Context): Resolution {
  const overlaps = overlapsAmong(request.given, context);
  if (overlaps.length > 0) return new Resolution(request, context, overlaps);
  const last = lastResolutions.get(request.body);
  if (last?.holdsFor(request, context)) return last;
  const resolution = new Resolution(request, context, overlaps);
  lastResolutions.set(request.body, resolution);
  return resolution;
}
