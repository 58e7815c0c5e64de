// A worker holds one program, and answers one request at a time.
import type { Kernel, Queue } from "warpweft";
import * as warpweft from "warpweft";
import { type Frame, type Picture, type Reply, type Request, type Service, TARGETS, type Target } from "../protocol.ts";
import { plainLibrary, plainQueue } from "./plain.ts";
import { plainLoops } from "./plain-loops.ts";
import { problemOf } from "./problems.ts";
import { type Exports, load, parseScript, type Script } from "./program.ts";

const IN_BROWSERS = ["wasm", "webgpu", "debug"];

let programText = "";
let drawFrame: (frame: number) => Promise<Frame>;

function scriptOf(text: string): Promise<Script> {
  programText = text;
  return parseScript(text);
}

async function setUp({ default: start }: Exports, queue: Queue, { shape, pixels: given }: Picture): Promise<void> {
  if (typeof start !== "function") {
    throw new TypeError("The program needs an export default function start(queue, pixels, picture).");
  }
  const pixels = queue.device.alloc("u32", shape);
  const draw: unknown = await start(queue, pixels, queue.device.from(given, shape));
  if (typeof draw !== "function") throw new TypeError("start must return a function, which draws one frame.");
  drawFrame = async (frame) => {
    const began = performance.now();
    await draw(frame);
    const drawn = await queue.read(pixels);
    return { shape, pixels: drawn, milliseconds: performance.now() - began };
  };
}

const isKernel = (value: unknown): value is Kernel => Array.isArray((value as Kernel | undefined)?.signature);

async function listing(exports: Exports, target: Target): Promise<string> {
  const place = (name: string): number => programText.search(`export const ${name.replaceAll("$", "\\$")}\\b`);
  const parts: string[] = [];
  for (const [name, value] of Object.entries(exports).sort(([a], [b]) => place(a) - place(b))) {
    if (!isKernel(value)) continue;
    const code = await warpweft
      .emit(value, target)
      .catch((error) => problemOf(error, programText).message.replace(/^/gm, "// "));
    parts.push(`// ---- ${name} ----\n${code.trim()}\n`);
  }
  return parts.join("\n") || "// Export a kernel to see its code here.";
}

const service: Service = {
  async devices() {
    const listings = await warpweft.listDevices();
    return IN_BROWSERS.map((backend) => {
      const found = listings.find((one) => one.backend === backend)!;
      return { backend, isAvailable: found.available, note: found.available ? found.name : found.reason };
    });
  },
  async generate(text) {
    const exports = await load(await scriptOf(text), warpweft);
    const entries = await Promise.all(TARGETS.map(async (target) => [target, await listing(exports, target)]));
    return Object.fromEntries(entries);
  },
  async start(text, picture, backend) {
    const exports = await load(await scriptOf(text), warpweft);
    const device = await warpweft.openDevice(backend);
    await setUp(exports, device.createQueue(), picture);
    return device.name;
  },
  async startPlain(text, picture) {
    const script = await scriptOf(text);
    await setUp(await load(script, plainLibrary, plainLoops(script)), plainQueue as unknown as Queue, picture);
  },
  draw: (frame) => drawFrame(frame),
};

const reply = (message: Reply): void => postMessage(message);
const fail = (error: unknown): void => reply({ problem: problemOf(error, programText) });

// The program's own frame may lie under many of the library's.
Object.assign(Error, { stackTraceLimit: 50 });
addEventListener("unhandledrejection", ({ reason }) => fail(reason));
addEventListener("error", (event) => {
  event.preventDefault();
  fail(event.error ?? event.message);
});
addEventListener("message", ({ data: { method, values } }: MessageEvent<Request>) => {
  Reflect.apply(service[method], service, values).then((result: unknown) => reply({ result }), fail);
});
