import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { DiskCache } from "../../src/drivers/native/cache.ts";

const scratch = fs.mkdtempSync(join(tmpdir(), "warpweft-cache-test-"));
afterAll(() => fs.rmSync(scratch, { recursive: true }));
const newFolder = () => fs.mkdtempSync(join(scratch, "cache-"));

test("an entry comes back as it was written, in a private folder", () => {
  const folder = join(newFolder(), "not", "yet");
  expect(new DiskCache("cpu", folder).read("a1")).toBeUndefined();
  new DiskCache("cpu", folder).write("a1", Buffer.from("code"));
  expect(new DiskCache("cpu", folder).read("a1").contents.toString()).toBe("code");
  expect(fs.statSync(join(folder, "cpu")).mode & 0o777).toBe(0o700);
  expect(fs.readdirSync(join(folder, "cpu"))).toEqual(["a1", "a1.sha256"]);
});

test.each([
  ["truncated", (path) => fs.truncateSync(path, 2)],
  ["changed", (path) => fs.writeFileSync(path, "c0de")],
  ["without its checksum", (path) => fs.rmSync(`${path}.sha256`)],
  ["another key's", (path, other) => ["", ".sha256"].map((end) => fs.copyFileSync(other + end, path + end))],
])("an entry that is %s is a miss, and can be written again", (_, damage) => {
  const cache = new DiskCache("cpu", newFolder());
  damage(cache.write("a1", Buffer.from("code")), cache.write("b1", Buffer.from("else")));
  expect(cache.read("a1")).toBeUndefined();
  cache.write("a1", Buffer.from("code"));
  expect(cache.read("a1").contents.toString()).toBe("code");
});

test("a folder that others may write, or that cannot be made, is not used", () => {
  const folder = newFolder();
  const cache = new DiskCache("cpu", folder);
  const path = cache.write("a1", Buffer.from("code"));
  fs.chmodSync(join(folder, "cpu"), 0o777);
  for (const unusable of [cache, new DiskCache("cpu", join(path, "below a file"))]) {
    expect([unusable.read("a1"), unusable.write("a1", Buffer.from("code"))]).toEqual([undefined, undefined]);
  }
});

test("past its size, the cache drops what was used longest ago", () => {
  const cache = new DiskCache("cpu", newFolder(), 250_000);
  const keys = ["a1", "b1", "c1"];
  for (const [n, key] of keys.entries()) {
    const path = cache.write(key, Buffer.alloc(100_000));
    for (const file of [path, `${path}.sha256`]) fs.utimesSync(file, 1000 + n, 1000 + n);
  }
  cache.read("a1");
  cache.write("00", Buffer.from("a key that starts a trim"));
  expect(keys.filter((key) => cache.read(key))).toEqual(["a1", "c1"]);
});
