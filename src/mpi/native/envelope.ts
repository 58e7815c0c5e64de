// What ranks tell each other, as bytes. All ranks are taken to have one byte order.
import { createHash } from "node:crypto";
import { DeviceError, UsageError, type WarpweftError } from "../../core/errors.ts";
import { type Bytes, NO_BYTES } from "../bytes.ts";
import { ENVELOPE_BYTES } from "./wire.ts";

const KINDS = [
  /** `text` is its label. Its `length` bytes are enclosed, or else are the payload with that `tag`. */
  "message",
  /** Stands for a message. `text` is an error. */
  "refusal",
  /** The sender has begun to receive a payload. */
  "receiving",
  /** The sender has made its last call: `call` sends to this rank, and `step` collective calls. */
  "closing",
  /** The sender's last envelope. */
  "ended",
  /** The sender is about to end the job. */
  "aborting",
] as const;

export interface Envelope {
  readonly kind: (typeof KINDS)[number];
  readonly from: number;
  readonly call: number;
  readonly step: number;
  /** 0 where there is no payload. */
  readonly tag: number;
  readonly length: number;
  readonly text: string;
  readonly enclosed: Bytes;
}

export const BLANK = { call: 0, step: 0, tag: 0, length: 0, text: "", enclosed: NO_BYTES } as const;

const AT = { kind: 0, textBytes: 2, from: 4, tag: 8, call: 12, step: 20, length: 28, text: 36 } as const;

/** In UTF-16 units, each of which takes up to three bytes. */
const LONGEST_TEXT = 1200;

/** A text that fits an envelope, and differs wherever the whole texts do. */
export function fitted(text: string): string {
  if (text.length <= LONGEST_TEXT) return Buffer.byteLength(text) === text.length ? text : Buffer.from(text).toString();
  return fitted(`${text.slice(0, LONGEST_TEXT - 80)}... (${createHash("sha256").update(text).digest("hex")})`);
}

export const canEnclose = (text: string, { byteLength }: Bytes): boolean =>
  AT.text + Buffer.byteLength(text) + byteLength <= ENVELOPE_BYTES;

/** Gives the number of bytes written. */
export function writeEnvelope(
  bytes: Buffer,
  { kind, from, call, step, tag, length, text, enclosed }: Envelope,
): number {
  const textBytes = bytes.write(text, AT.text);
  bytes.writeUInt16LE(KINDS.indexOf(kind), AT.kind);
  bytes.writeUInt16LE(textBytes, AT.textBytes);
  bytes.writeInt32LE(from, AT.from);
  bytes.writeInt32LE(tag, AT.tag);
  bytes.writeDoubleLE(call, AT.call);
  bytes.writeDoubleLE(step, AT.step);
  bytes.writeDoubleLE(length, AT.length);
  bytes.set(new Uint8Array(enclosed.buffer, enclosed.byteOffset, enclosed.byteLength), AT.text + textBytes);
  return AT.text + textBytes + enclosed.byteLength;
}

export function readEnvelope(bytes: Buffer): Envelope {
  const textEnd = AT.text + bytes.readUInt16LE(AT.textBytes);
  const [tag, length] = [bytes.readInt32LE(AT.tag), bytes.readDoubleLE(AT.length)];
  return {
    kind: KINDS[bytes.readUInt16LE(AT.kind)],
    from: bytes.readInt32LE(AT.from),
    call: bytes.readDoubleLE(AT.call),
    step: bytes.readDoubleLE(AT.step),
    tag,
    length,
    text: bytes.toString("utf8", AT.text, textEnd),
    enclosed: tag === 0 && length > 0 ? Buffer.from(bytes.subarray(textEnd, textEnd + length)) : NO_BYTES,
  };
}

export const errorAsText = ({ name, code, message }: WarpweftError): string => fitted(`${name} ${code} ${message}`);

export function errorFromText(text: string): WarpweftError {
  const [name, code, ...words] = text.split(" ");
  return new (name === "UsageError" ? UsageError : DeviceError)(code, words.join(" "));
}
