// The problem that the heat examples solve: a wave on the unit square, whose rim is held at 0.
import { check } from "../support.ts";

/** The time step over the spacing squared. Above 0.25 the scheme is unstable. */
export const RATE = 0.2;

export class Wave {
  /** Along each side, the rim included. */
  readonly points: number;
  readonly steps: number;
  readonly #spacing: number;
  readonly #timeStep: number;

  constructor(size: number) {
    this.points = size + 1;
    this.#spacing = 1 / size;
    this.#timeStep = RATE * this.#spacing ** 2;
    this.steps = Math.ceil(0.01 / this.#timeStep);
  }

  /** Rows of the closed form: the wave keeps its form as it fades. */
  rows(first: number, count: number, time = 0): Float64Array {
    return Float64Array.from({ length: count * this.points }, (_, i) => {
      const [y, x] = [(first + Math.floor(i / this.points)) * this.#spacing, (i % this.points) * this.#spacing];
      return Math.exp(-5 * Math.PI ** 2 * time) * Math.sin(Math.PI * x) * Math.sin(2 * Math.PI * y);
    });
  }

  /** Checks whole rows after the last step. The scheme's own error falls with the square of the spacing. */
  check(values: Float64Array, firstRow = 0): void {
    const expected = this.rows(firstRow, this.points - 2 * firstRow, this.steps * this.#timeStep);
    check(values, expected, this.#spacing ** 2, "the closed form");
  }
}
