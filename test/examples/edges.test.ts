import { mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { deflateSync } from "node:zlib";
import crc from "pngjs/lib/crc.js";
import { afterAll, expect, test } from "vitest";
import { readPng } from "../../examples/edges/png.ts";
import { runExample } from "../support/examples.ts";

const folder = mkdtempSync(join(tmpdir(), "warpweft edges "));
afterAll(() => rmSync(folder, { recursive: true }));

const word = (value) => Buffer.from([value >>> 24, value >>> 16, value >>> 8, value]);

function chunk(name, bytes) {
  const body = Buffer.concat([Buffer.from(name), Buffer.from(bytes)]);
  return Buffer.concat([word(bytes.length), body, word(crc.crc32(body))]);
}

/** pngjs cannot write most kinds of PNG. `rows` are the bytes of the scan lines, pass after pass. */
function png({ width, height, depth = 8, colorType = 0, interlace = 0, chunks = {}, rows }) {
  return Buffer.concat([
    Buffer.from("\x89PNG\r\n\x1a\n", "latin1"),
    chunk("IHDR", [...word(width), ...word(height), depth, colorType, 0, 0, interlace]),
    ...Object.entries(chunks).map(([name, bytes]) => chunk(name, bytes)),
    chunk("IDAT", deflateSync(Buffer.from(rows.flatMap((row) => [0, ...row])))),
    chunk("IEND", []),
  ]);
}

function save(name, bytes) {
  writeFileSync(join(folder, name), bytes);
  return join(folder, name);
}

const edges = (...args) => runExample("edges", args, { INIT_CWD: folder, WARPWEFT_DEVICE: "debug" });

const pair = { width: 2, height: 1 };
const [BLACK, WHITE] = [0xff000000, 0xffffffff];

test.each([
  ["gray", { ...pair, rows: [[0x12, 255]] }, [0xff121212, WHITE]],
  ["1-bit", { ...pair, depth: 1, rows: [[0b01000000]] }, [BLACK, WHITE]],
  ["gray and alpha", { ...pair, colorType: 4, rows: [[0x12, 0x80, 0, 255]] }, [0x80121212, BLACK]],
  [
    "16-bit",
    { width: 1, height: 1, depth: 16, colorType: 2, rows: [[0x12, 0x12, 0x34, 0x34, 255, 255]] },
    [0xffff3412],
  ],
  [
    "palette",
    { ...pair, depth: 2, colorType: 3, chunks: { PLTE: [1, 2, 3, 4, 5, 6], tRNS: [7] }, rows: [[0b01000000]] },
    [0xff060504, 0x07030201],
  ],
  [
    "interlaced",
    { width: 3, height: 2, interlace: 1, rows: [[1], [3], [2], [4, 5, 6]] },
    [1, 2, 3, 4, 5, 6].map((level) => BLACK + level * 0x010101),
  ],
])("a %s file is read", (name, file, pixels) => {
  const picture = readPng(save(`${name}.png`, Buffer.concat([png(file), Buffer.from("left over")])));
  expect([picture.shape, [...picture.pixels]]).toEqual([[file.height, file.width], pixels]);
});

test("a white shape on a transparent ground has an outline, and hidden colours have none", () => {
  const row = Array.from({ length: 16 }, (_, x) => (x < 10 ? [(x % 4) * 80, 0] : [255, 255])).flat();
  save("logo.png", png({ width: 16, height: 1, colorType: 4, rows: [row] }));
  expect(edges("logo.png", "new/logo.png")).toMatchObject({ status: 0, stderr: "" });
  // A step of 127, blurred by 1 4 6 4 1 over 16, and differenced over two pixels with a weight of 4.
  const outline = [1, 5, 10, 10, 5, 1].map((sixteenths) => Math.min(255, Math.round((4 * 127 * sixteenths) / 16)));
  const levels = Array.from(readPng(join(folder, "new/logo.png")).pixels, (pixel) => pixel & 255);
  expect(levels).toEqual([0, 0, 0, 0, 0, 0, 0, ...outline, 0, 0, 0]);
});

const dot = png({ width: 1, height: 1, rows: [[9]] });

test("a single pixel has no edges", () => {
  save("dot.png", dot);
  expect(edges("dot.png", "dot-out.png")).toMatchObject({ status: 0, stderr: "" });
  expect([...readPng(join(folder, "dot-out.png")).pixels]).toEqual([BLACK]);
});

test.each([
  ["missing.png", undefined, "no such file"],
  ["text.png", "hello", "not a PNG"],
  ["cut.png", dot.subarray(0, -15), "cut short"],
  ["damaged.png", Buffer.from(dot).fill(1, 42, 46), "damaged"],
  ["few-rows.png", png({ width: 2, height: 9, rows: [[1, 2]] }), "pixels are missing"],
])("%s gets an error of one line", (name, bytes, cause) => {
  if (bytes) save(name, bytes);
  const { status, stderr } = edges(name, "unwritten.png");
  expect(stderr).toMatch(new RegExp(`^error: .*${name}.*${cause}.*\\n$`));
  expect(status).toBe(1);
});

test("the input is never overwritten, under any name", () => {
  symlinkSync(save("keep.png", dot), join(folder, "link.png"));
  expect(edges("keep.png", "link.png")).toMatchObject({ status: 1, stderr: expect.stringContaining("is the input") });
  expect(readFileSync(join(folder, "keep.png"))).toEqual(dot);
});
