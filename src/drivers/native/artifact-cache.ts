import type { LaunchFacts } from "../../codegen/facts.ts";
import type { Schedule } from "../../codegen/schedule.ts";
import { type Artifact, loadArtifact, saveArtifact } from "../../compiler/artifact.ts";
import { compile, type Target } from "../../compiler/compile.ts";
import type { Program } from "../../ir/nodes.ts";
import { type DiskCache, digest } from "./cache.ts";

/** A digest of the package's sources, which the build defines. Unbuilt, the generator may change between two runs. */
declare const WARPWEFT_BUILD: string | undefined;

/** A function's text, and its place in a file, matter only to errors. */
const isSource = (item: object): boolean => "origin" in item && "find" in item && typeof item.find === "function";

/**
 * Equal for two graphs of plain objects and arrays only if they are alike, in what they share too. There is none for
 * a graph with any other kind of object in it.
 */
export function fingerprint(root: object): string | undefined {
  const numbers = new Map<object, number>([[root, 0]]);
  let text = "";
  // A Map's iterator also meets what is added on the way.
  for (const item of numbers.keys()) {
    if (!Array.isArray(item) && (Object.getPrototypeOf(item) ?? Object.prototype) !== Object.prototype) return;
    for (const [key, value] of isSource(item) ? [] : Object.entries(item)) {
      const isObject = typeof value === "object" && value !== null;
      if (isObject && !numbers.has(value)) numbers.set(value, numbers.size);
      const shown = isObject ? `#${numbers.get(value)}` : Object.is(value, -0) ? "-0" : String(value);
      text += `${key.length} ${key}${typeof value} ${shown.length} ${shown}`;
    }
    text += "\n";
  }
  return text;
}

function keyOf(program: Program, facts: LaunchFacts, { machine }: Target, schedule?: Schedule): string | undefined {
  const text = typeof WARPWEFT_BUILD === "string" && fingerprint([WARPWEFT_BUILD, program, facts, machine, schedule]);
  return text ? `${digest(text)}.json` : undefined;
}

/** `compile`, answered from the cache where it can be. A section of the cache must serve only one language. */
export const cachedCompile =
  (cache: DiskCache) =>
  <Code extends Artifact>(program: Program, facts: LaunchFacts, target: Target<Code>, schedule?: Schedule): Code => {
    const key = keyOf(program, facts, target, schedule);
    const saved = key && cache.read(key);
    if (saved) return loadArtifact(saved.contents.toString(), program);
    const artifact = compile(program, facts, target, schedule);
    if (key) cache.write(key, Buffer.from(saveArtifact(artifact, program)));
    return artifact;
  };

/** Has the cache give this artifact from now on, where no schedule is named. */
export function prefer(cache: DiskCache, program: Program, facts: LaunchFacts, target: Target, code: Artifact): void {
  const key = keyOf(program, facts, target);
  if (key) cache.write(key, Buffer.from(saveArtifact(code, program)));
}
