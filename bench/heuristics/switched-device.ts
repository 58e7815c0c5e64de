// A device that builds each kernel once for each switch that changes its code, and runs whichever is chosen.
// So all versions work on the very same buffers.
import { readdirSync, readFileSync } from "node:fs";
import type { Schedule } from "../../src/codegen/schedule.ts";
import { type Artifact, loadArtifact, saveArtifact } from "../../src/compiler/artifact.ts";
import { type Compile, compile, defaultSchedule } from "../../src/compiler/compile.ts";
import { cpuBackEndWith } from "../../src/drivers/cpu/index.ts";
import { fingerprint } from "../../src/drivers/native/artifact-cache.ts";
import { DiskCache, digest } from "../../src/drivers/native/cache.ts";
import { wasmBackEnd } from "../../src/drivers/wasm/index.ts";
import { nodeThreads } from "../../src/drivers/wasm/node.ts";
import type { Program } from "../../src/ir/nodes.ts";
import type { Device } from "../../src/runtime/api.ts";
import type { Driver, Launch, Manner } from "../../src/runtime/driver.ts";
import { openFrom } from "../../src/runtime/open.ts";
import { inOutput, inRoot } from "../paths.ts";

/** What turns a heuristic off. */
export type Switch = (usual: Schedule) => Partial<Schedule>;

export const USUAL = "usual";
/** The usual code, loaded a second time. Its gain shows the noise. */
export const CONTROL = "control";

export interface SwitchedDevice {
  readonly device: Device;
  /** The switches that have changed the code of some kernel so far. */
  readonly changed: Set<string>;
  /** The version that launches get from now on. */
  chosen: string;
}

const SOURCES = readdirSync(inRoot("src"), { recursive: true, encoding: "utf8" })
  .filter((file) => /^(codegen|compiler|ir|prelude)\/.*\.ts$/.test(file))
  .map((file) => readFileSync(inRoot("src", file)));
const COMPILER = digest(...SOURCES);
const artifacts = new DiskCache("heuristics", inOutput());

export async function openSwitched(
  backEnd: "cpu" | "wasm",
  switches: ReadonlyMap<string, Switch>,
): Promise<SwitchedDevice> {
  const state = { changed: new Set([CONTROL]), chosen: USUAL };
  /** The driver takes a copy of a program for another one, and so compiles it again. */
  const copies = new WeakMap<Program, { readonly name: string; readonly texts: Map<string, string> }>();

  const compileCopy: Compile = (program, facts, target) => {
    const { name, texts } = copies.get(program)!;
    const usual = defaultSchedule(program, facts, target);
    const changed = { ...usual, ...switches.get(name)?.(usual) };
    const schedule = {
      ...changed,
      skip: changed.skip.filter((pass) => target.passes.some((one) => one.name === pass)),
    };
    const key = `${digest(COMPILER, fingerprint([program, facts, target.machine, schedule])!)}.json`;
    const saved = artifacts.read(key)?.contents.toString();
    const text = saved ?? saveArtifact(compile(program, facts, target, schedule) as Artifact, program);
    if (!saved) artifacts.write(key, Buffer.from(text));
    texts.set(name, text);
    return loadArtifact(text, program);
  };

  function switched(driver: Driver): Driver {
    const built = new WeakMap<Program, Map<string, Map<string, unknown> | Promise<Map<string, unknown>>>>();
    async function buildAll(launch: Launch, manner: Manner): Promise<Map<string, unknown>> {
      const [codes, texts] = [new Map<string, unknown>(), new Map<string, string>()];
      for (const name of [USUAL, CONTROL, ...switches.keys()]) {
        const program = { ...launch.program };
        copies.set(program, { name, texts });
        const code = await driver.compile({ ...launch, program }, manner);
        if (switches.has(name) && texts.get(name) === texts.get(USUAL)) continue;
        codes.set(name, code);
        if (name !== USUAL) state.changed.add(name);
      }
      return codes;
    }
    return {
      ...driver,
      compile(launch, manner) {
        const known = built.get(launch.program) ?? new Map();
        const key = `${launch.aliased} ${launch.sweep === undefined} ${launch.views.map((one) => [one.shape, one.pitches])}`;
        const keep = (codes: unknown): unknown => known.set(key, codes).get(key);
        built.set(launch.program, known);
        return known.get(key) ?? keep(buildAll(launch, manner).then(keep));
      },
      async openStream(manner) {
        const stream = await driver.openStream(manner);
        const start = stream.launch.bind(stream);
        // A repeated launch would go on with the code that it had first.
        stream.launch = (codes: Map<string, unknown>, launch) =>
          start(codes.get(state.chosen) ?? codes.get(USUAL), { ...launch, memo: undefined });
        return stream;
      },
    };
  }

  const plain = backEnd === "cpu" ? cpuBackEndWith(compileCopy) : wasmBackEnd(nodeThreads(), compileCopy);
  const open: typeof plain.open = async (index, options) => switched(await plain.open(index, options));
  return Object.assign(state, { device: await openFrom({ [backEnd]: async () => ({ ...plain, open }) }, backEnd, {}) });
}
