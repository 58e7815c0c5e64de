// The long run: npx tsx test/fuzz/run.ts --count 1000 --seed 1 --device cpu
import { parseArgs } from "node:util";
import { openDevice } from "warpweft";
import useOwnCache from "../support/own-cache.ts";
import { fuzz } from "./fuzz.ts";

const text = (fallback: string) => ({ type: "string", default: fallback }) as const;
const { values } = parseArgs({ options: { count: text("200"), seed: text("1"), device: text("cpu") } });
const [count, seed] = [Number(values.count), Number(values.seed)];
if (!Number.isInteger(count) || count < 1 || !Number.isInteger(seed)) {
  console.error(
    "--count and --seed take whole numbers, and --device a name such as cpu, or debug for JavaScript alone.",
  );
  process.exit(2);
}

process.on("exit", useOwnCache());
process.on("SIGINT", () => process.exit(130));
const devices = values.device === "debug" ? [] : [await openDevice(values.device)];
const start = performance.now();
const seconds = () => ((performance.now() - start) / 1000).toFixed(0);
let done = 0;
const { counts } = await fuzz(seed, count, ["javascript", ...devices], ({ kind }, report) => {
  if (report) console.log(`${kind.toUpperCase()} ${report}`);
  if (++done % 500 === 0) console.error(`${done} of ${count} kernels in ${seconds()} s`);
});
const totals = Object.entries(counts).map(([kind, total]) => `${total} ${kind}`);
console.log(`Seeds ${seed} to ${seed + count - 1} on ${values.device}, in ${seconds()} s: ${totals.join(", ")}.`);
process.exitCode = counts.differed > 0 ? 1 : 0;
