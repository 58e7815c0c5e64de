// What compiling gives, and its form as text.
import type { Schedule } from "../codegen/schedule.ts";
import type { Source } from "../core/source.ts";
import type { Program } from "../ir/nodes.ts";
import type { Report } from "../ir/reports.ts";
import { forEachStatement } from "../ir/walk.ts";

/** Plain data. Each target adds its code and the way to call it: see the abi.ts files in codegen/. */
export interface Artifact {
  /** What the code may fault on or print. It names a row by its index. */
  readonly reports: readonly Report[];
  /** Another schedule that gives the same bits, and may be faster. Only real launches can tell. */
  readonly rival?: Schedule;
}

function sourcesOf({ body }: Program): Source[] {
  const sources = new Set<Source>();
  forEachStatement(body, ({ site }) => sources.add(site.source));
  return [...sources];
}

function toBase64({ buffer, byteOffset, byteLength }: ArrayBufferView): string {
  let text = "";
  for (const byte of new Uint8Array(buffer, byteOffset, byteLength)) text += String.fromCharCode(byte);
  return btoa(text);
}

function fromBase64(base64: string): Uint8Array {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let n = 0; n < text.length; n++) bytes[n] = text.charCodeAt(n);
  return bytes;
}

/** As JSON. A function of the program is saved as its number, since it may stand elsewhere in a file by next time. */
export function saveArtifact(artifact: Artifact, program: Program): string {
  const sources = sourcesOf(program);
  return JSON.stringify(artifact, (key, value) => {
    if (value instanceof Uint8Array) return { $bytes: toBase64(value) };
    if (value instanceof Uint32Array) return { $words: toBase64(value) };
    if (typeof value === "bigint") return { $bigint: String(value) };
    if (Object.is(value, -0)) return { $number: "-0" };
    if (typeof value === "number" && !Number.isFinite(value)) return { $number: String(value) };
    if (key !== "source" || typeof value !== "object") return value;
    return sources.includes(value) ? { $source: sources.indexOf(value) } : { name: value.name, text: value.text };
  });
}

/** `program` must be equal to the one that it was saved with. */
export function loadArtifact<Code extends Artifact>(text: string, program: Program): Code {
  const sources = sourcesOf(program);
  return JSON.parse(text, (_, value) => {
    if (typeof value !== "object" || value === null) return value;
    if ("$bytes" in value) return fromBase64(value.$bytes);
    if ("$words" in value) return new Uint32Array(fromBase64(value.$words).buffer);
    if ("$bigint" in value) return BigInt(value.$bigint);
    if ("$number" in value) return Number(value.$number);
    return "$source" in value ? sources[value.$source] : value;
  });
}
