import { UsageError } from "../core/errors.ts";
import { volumeOf } from "../core/shapes.ts";
import { now } from "../core/timers.ts";
import type { Program, Scalar } from "../ir/nodes.ts";
import { presentOf, type Snapshot } from "../language/compile.ts";
import type { Kernel } from "../language/index.ts";
import type { Parameter } from "../language/parameters.ts";
import { checkArguments, checkKernel, nameOfArgument } from "./arguments.ts";
import type { Access, Declared } from "./contents.ts";
import type { Context } from "./context.ts";
import type { Launch, LaunchView, Manner } from "./driver.ts";
import { type CheckedGrid, checkGrid, sameGrid } from "./grid.ts";
import { LaunchStep, RepeatedStep } from "./launch-step.ts";
import { checkFits } from "./requirements.ts";
import { type Resolution, resolve } from "./resolution.ts";
import type { Arguments, Placement } from "./sharing.ts";
import { needsStandIn, withStandIns } from "./stand-ins.ts";
import { CheckedTask } from "./task.ts";
import type { Timeline } from "./timeline.ts";
import { scalarArgument } from "./values.ts";
import { StridedView } from "./view.ts";

function checkPlace({ storage }: StridedView, context: Context, kernelName: string): void {
  if (storage.context === context || (storage.origin !== "device" && storage.origin !== "wrapped")) return;
  throw new UsageError(
    "wrong-device",
    `Kernel ${kernelName} got a view in the memory of another device (${storage.context!.device.backend}), and the ` +
      `queue is on this ${context.device.backend} device. Copy the view into a buffer from queue.device.`,
  );
}

function placeView(view: StridedView, context: Context): LaunchView {
  const { storage } = view;
  const { shape, pitches } = StridedView.plainLayoutOf(view);
  return { memory: storage.memoryOn(context)!, byteOffset: storage.startOn(context) + view.byteOffset, shape, pitches };
}

/** A launch whose program and grid have been settled. */
export interface ReadyLaunch {
  readonly placement: Placement;
  /** The program before its loops were shared out. */
  readonly written: Program;
  readonly given: Arguments;
  readonly accesses: readonly Access[];
  readonly isAliased: boolean;
  /** The library wrote the program, which may thus take more shared memory on a processor. */
  readonly isLibrary: boolean;
}

/** Gives the step, if that can simply be enqueued again. */
function enqueueLaunch(
  timeline: Timeline,
  ready: Omit<ReadyLaunch, "given">,
  given: Arguments,
  since: number,
): LaunchStep | undefined {
  const { context, manner } = timeline;
  const { placement, accesses, isAliased, isLibrary } = ready;
  const { program, gridDim, sweep } = placement;
  const { views, scalars } = given;
  checkFits(program, context.device, isLibrary ? context.driver.info.workBytes : undefined);
  if (volumeOf(gridDim) === 0) return undefined;
  const enqueue = (used: readonly StridedView[]): LaunchStep => {
    const placed = used.map((view) => placeView(view, context));
    const asked: Launch = { program, gridDim, sweep, scalars, views: placed, aliased: isAliased };
    const launch = context.driver.adapt?.(asked) ?? asked;
    const code = context.driver.compile(launch, manner);
    context.trace?.compiled(program.name, code, since);
    const step = new LaunchStep(used, accesses, context.driver, launch, code);
    timeline.enqueue(step);
    return step;
  };
  if (!views.some((view) => needsStandIn(view, timeline, "device"))) return enqueue(views);
  withStandIns(timeline, { views, accesses }, "device", enqueue);
  return undefined;
}

export class ReadyTask extends CheckedTask {
  readonly #launch: ReadyLaunch;

  constructor(launch: ReadyLaunch) {
    super(launch.given.views);
    this.#launch = launch;
  }

  enqueueOn(timeline: Timeline): void {
    enqueueLaunch(timeline, this.#launch, this.#launch.given, timeline.context.trace ? now() : 0);
  }
}

/** A task's last run, which takes far less to repeat than to place and compile again. */
interface Run {
  readonly body: Snapshot;
  readonly context: Context;
  readonly manner: Manner;
  readonly resolution: Resolution;
  readonly step: LaunchStep;
}

export class LaunchTask extends CheckedTask {
  readonly #kernel: Kernel;
  readonly #grid: CheckedGrid;
  readonly #given: Arguments;
  readonly #declared: Declared | undefined;
  #scalars: Scalar[];
  #last: Run | undefined;

  constructor(kernel: unknown, grid: unknown, values: readonly unknown[], declared?: Declared) {
    checkKernel(kernel, "A launch");
    const checkedGrid = checkGrid(grid);
    const checked = checkArguments(kernel, values);
    super(checked.views);
    this.#kernel = kernel;
    this.#grid = checkedGrid;
    this.#given = checked;
    this.#scalars = checked.scalars;
    this.#declared = declared;
  }

  isOn(grid: unknown): boolean {
    return sameGrid(this.#grid, checkGrid(grid));
  }

  /** Takes its scalars anew from arguments among which there is no record, struct or array. */
  renew(signature: readonly Parameter[], values: readonly unknown[]): void {
    const scalars = this.#scalars.slice();
    let index = 0;
    const subject = (): string => nameOfArgument(index, this.#kernel.name);
    for (let place = 0; place < scalars.length; index++) {
      const type = signature[index];
      if (typeof type === "string") scalars[place++] = scalarArgument(type, values[index], subject);
    }
    this.checkUsable();
    this.#scalars = scalars;
  }

  enqueueOn(timeline: Timeline): void {
    const { context, manner } = timeline;
    const body = presentOf(this.#kernel);
    const scalars = this.#scalarsWith(body);
    const last = this.#last;
    const isAlike = last?.body === body && last.context === context && last.manner === manner;
    if (isAlike && last.step.isCompiled && last.resolution.holdsForScalars(scalars)) {
      timeline.enqueue(new RepeatedStep(last.step, scalars));
      return;
    }
    const since = context.trace ? now() : 0;
    const given = this.#givenWith(scalars);
    const resolution = this.#resolve(context, body, given);
    const step = enqueueLaunch(timeline, resolution, given, since);
    this.#last = step && { body, context, manner, resolution, step };
  }

  /** The launch as it would run now. */
  resolve(context: Context): ReadyLaunch {
    const body = presentOf(this.#kernel);
    const given = this.#givenWith(this.#scalarsWith(body));
    return { ...this.#resolve(context, body, given), given };
  }

  /** Its own, and then the captured numbers that have become hidden arguments. */
  #scalarsWith({ definition: { varying } }: Snapshot): Scalar[] {
    return varying.length === 0 ? this.#scalars : [...this.#scalars, ...varying.map(({ cell }) => cell.value)];
  }

  #givenWith(scalars: Scalar[]): Arguments {
    return scalars === this.#given.scalars ? this.#given : { ...this.#given, scalars };
  }

  #resolve(context: Context, body: Snapshot, given: Arguments): Resolution {
    for (const view of given.views) checkPlace(view, context, this.#kernel.name);
    return resolve({ kernel: this.#kernel, body, grid: this.#grid, given, declared: this.#declared }, context);
  }
}
