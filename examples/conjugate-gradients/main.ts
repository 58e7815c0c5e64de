// Poisson's equation on a square grid, by conjugate gradients: npm run conjugate-gradients -- [--size SIDE]
import { openDevice } from "warpweft";
import { check, commandLine, fail, milliseconds } from "../support.ts";
import { solve } from "./solve.ts";

const device = await openDevice(undefined, { requires: ["f64"] }).catch((error) => fail(error.message));
const queue = device.createQueue();
const { size: side } = commandLine(device, { usual: 256, debug: 12 });

// The right-hand side is made from a known solution, with the five-point Laplacian as the matrix.
const expected = new Float64Array(side * side).map(Math.random);
const b = new Float64Array(expected.length);
const [starts, columns, values] = [[0], [], []] as number[][];
for (let row = 0; row < expected.length; row++) {
  const x = row % side;
  for (const column of [row - side, x > 0 ? row - 1 : -1, row, x < side - 1 ? row + 1 : -1, row + side]) {
    if (column < 0 || column >= expected.length) continue;
    const value = column === row ? 4 : -1;
    columns.push(column);
    values.push(value);
    b[row] += value * expected[column];
  }
  starts.push(columns.length);
}
const matrix = {
  starts: device.from(Int32Array.from(starts)),
  columns: device.from(Int32Array.from(columns)),
  values: device.from(Float64Array.from(values)),
};

const [solution, rightSide] = [device.alloc("f64", b.length), device.from(b)];
const run = () => solve(queue, solution, matrix, rightSide, 1e-12);
const iterations = await run();
const time = await milliseconds(run);

console.log(`Device: ${device.backend}, ${device.name}`);
console.log(`${b.length} unknowns and ${values.length} entries took ${iterations} iterations, ${time.toFixed(1)} ms`);
check(await queue.read(solution), expected, 1e-6, "the known solution");
