// Finds the largest error of each one-argument f32 function, with and without fused multiply-add, on the cpu device.
// The reference is the f64 function. Run: npx tsx scripts/sweep-math.ts [STRIDE] [FUNCTION...]
// It tries every STRIDE-th float, so 1 tries them all.
import { kernel, openDevice, view } from "../src/index.ts";
import { OPERATIONS, type Operation } from "../src/ir/operations.ts";
import { type PreludeFunction, preludeFunction } from "../src/prelude/functions.ts";

const THREADS = 4096;

const sweepOf = (single: PreludeFunction, double: PreludeFunction) =>
  kernel(
    ["u32", "i32", view("f64"), view("f32")],
    (acc, stride, turns, errors, operands) => {
      for (const thread of acc.elements(errors.length)) {
        let worst = acc.f64(0);
        let where = acc.f32(0);
        for (let turn = 0; turn < turns; turn++) {
          const x = acc.bitcast("f32", Math.imul(Math.imul(turn, errors.length) + thread, stride));
          const actual = single(acc, x);
          const expected = double(acc, acc.f64(x));
          const binade = acc.bitcast("f64", acc.bitcast("u64", expected) & 0x7ff0000000000000n);
          const distance = Math.abs(actual - expected) / Math.max(binade * 2 ** -23, 2 ** -149);
          const isSame = Number.isNaN(actual) ? Number.isNaN(expected) : actual === acc.f32(expected);
          const error = distance < Infinity ? distance : isSame ? 0 : Infinity;
          if (error > worst) {
            worst = error;
            where = x;
          }
        }
        errors[thread] = worst;
        operands[thread] = where;
      }
    },
    { math: "exact", uses: () => ({ single, double }) },
  );

const [strideText = "61", ...chosen] = process.argv.slice(2);
const stride = Number(strideText);
const device = await openDevice("cpu");
const queue = device.createQueue();
const errors = device.alloc("f64", THREADS);
const operands = device.alloc("f32", THREADS);

for (const name of (chosen.length > 0 ? chosen : Object.keys(OPERATIONS)) as Operation[]) {
  const double = preludeFunction(name, "f64", { hasFma: true, fast: false });
  if (!double || OPERATIONS[name].arity > 1) continue;
  for (const hasFma of [true, false]) {
    const sweep = sweepOf(preludeFunction(name, "f32", { hasFma, fast: false })!, double);
    queue.launch(sweep, { elements: THREADS }, stride, Math.ceil(2 ** 32 / stride / THREADS), errors, operands);
    const found = await queue.read(errors);
    const worst = Math.max(...found);
    const where = (await queue.read(operands))[found.indexOf(worst)];
    console.log(`${name} ${hasFma ? "with" : "without"} fma: ${worst.toFixed(2)} ULP at ${where}`);
  }
}
