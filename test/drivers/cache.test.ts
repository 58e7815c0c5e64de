import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { clearCache, DiskCache, describeCache } from "../../src/drivers/native/cache.ts";

const scratch = fs.mkdtempSync(join(tmpdir(), "warpweft-cache-test-"));
afterAll(() => fs.rmSync(scratch, { recursive: true }));
const newFolder = () => fs.mkdtempSync(join(scratch, "cache-"));
const [A, B, C, D] = ["a1", "b1", "c1", "d1"].map((start) => start.repeat(32));

test("an entry comes back as it was written, in a private folder", () => {
  const folder = join(newFolder(), "not", "yet");
  expect(new DiskCache("cpu", folder).read(A)).toBeUndefined();
  new DiskCache("cpu", folder).write(A, Buffer.from("code"));
  expect(new DiskCache("cpu", folder).read(A).contents.toString()).toBe("code");
  expect(fs.statSync(join(folder, "cpu")).mode & 0o777).toBe(0o700);
  expect(fs.readdirSync(join(folder, "cpu"))).toEqual([A, `${A}.sha256`]);
});

test.each([
  ["truncated", (path) => fs.truncateSync(path, 2)],
  ["changed", (path) => fs.writeFileSync(path, "c0de")],
  ["without its checksum", (path) => fs.rmSync(`${path}.sha256`)],
  ["another key's", (path, other) => ["", ".sha256"].map((end) => fs.copyFileSync(other + end, path + end))],
])("an entry that is %s is a miss, and can be written again", (_, damage) => {
  const cache = new DiskCache("cpu", newFolder());
  damage(cache.write(A, Buffer.from("code")), cache.write(B, Buffer.from("else")));
  expect(cache.read(A)).toBeUndefined();
  cache.write(A, Buffer.from("code"));
  expect(cache.read(A).contents.toString()).toBe("code");
});

test("a folder that others may write, or that cannot be made, is not used", () => {
  const folder = newFolder();
  const cache = new DiskCache("cpu", folder);
  const path = cache.write(A, Buffer.from("code"));
  fs.chmodSync(join(folder, "cpu"), 0o777);
  for (const unusable of [cache, new DiskCache("cpu", join(path, "below a file"))]) {
    expect([unusable.read(A), unusable.write(A, Buffer.from("code"))]).toEqual([undefined, undefined]);
  }
});

test("past its size, the cache drops what was used longest ago", () => {
  const cache = new DiskCache("cpu", newFolder(), 350_000);
  const keys = [A, B, C];
  for (const [n, key] of keys.entries()) {
    const path = cache.write(key, Buffer.alloc(100_000));
    for (const file of [path, `${path}.sha256`]) fs.utimesSync(file, 1000 + n, 1000 + n);
  }
  cache.read(A);
  cache.write(D, Buffer.alloc(100_000));
  expect([...keys, D].filter((key) => cache.read(key))).toEqual([A, C, D]);
});

test("many small entries keep to the size too, and a user's own files in the folder stay", () => {
  const folder = newFolder();
  const cache = new DiskCache("cpu", folder, 100_000);
  const own = join(cache.folder(), "cafe.so");
  fs.writeFileSync(own, Buffer.alloc(200_000));
  fs.utimesSync(own, 1000, 1000);
  for (let n = 0; n <= 128; n++) cache.write(n.toString(16).padStart(2, "0").repeat(32), Buffer.alloc(300));
  const { entries, bytes } = describeCache(folder);
  expect(entries).toBeGreaterThan(0);
  expect(bytes).toBeLessThan(120_000);
  expect(clearCache(folder)).toEqual({ folder, entries: 0, bytes: 0 });
  expect(fs.readdirSync(cache.folder())).toEqual(["cafe.so"]);
});

test("describing a cache counts every back end's entries, and makes no folder", () => {
  const folder = join(newFolder(), "not yet");
  expect([describeCache(folder), fs.existsSync(folder)]).toEqual([{ folder, entries: 0, bytes: 0 }, false]);
  new DiskCache("cpu", folder).write(`${A}.so`, Buffer.alloc(50_000));
  new DiskCache("cuda", folder).write(B, Buffer.alloc(50_000));
  expect(describeCache(folder).entries).toBe(2);
  expect(describeCache(folder).bytes).toBeGreaterThan(100_000);
});
