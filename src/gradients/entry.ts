// What a tape knows of one task.
import type { ElementType } from "../core/element-types.ts";
import type { Uses } from "../runtime/contents.ts";
import type { TaskQueue } from "../runtime/queue.ts";
import type { StridedView } from "../runtime/view.ts";

/** The backward pass, as one task sees it. Views go by their places among the task's. */
export interface Backward {
  readonly queue: TaskQueue;
  /** Before the task, its contents followed from what we differentiate by. */
  readonly varied: readonly boolean[];
  /** The loss may follow from what the task has left there. */
  readonly useful: readonly boolean[];
  /** Its adjoint is dropped after this task, and so need not be cleared. */
  readonly spent: readonly boolean[];
  /** What the view held before the task. It may not be changed. */
  before(view: number): StridedView;
  adjointOf(view: number): StridedView;
  /** Dense memory that holds anything, and lasts for this task. */
  temporary(type: ElementType, shape: readonly number[]): StridedView;
}

export interface Entry extends Uses {
  /** What errors call it. */
  readonly name: string;
  /** Runs it again on other memory. It is absent if that might not do the same. */
  readonly repeat?: (queue: TaskQueue, views: readonly StridedView[]) => void;
  /** Whether `reverse` may ask for this view's value. */
  needs(view: number): boolean;
  /** Which of the views that it writes are varied afterwards. */
  spread(varied: readonly boolean[]): readonly boolean[];
  /** Enqueues what takes the adjoints of its outputs, and adds to those of its inputs. */
  reverse(pass: Backward): void;
}
