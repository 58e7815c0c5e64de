import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** Gives a test run an empty compile cache, so that it neither trusts nor fills the user's. */
export default function setup() {
  const folder = mkdtempSync(join(tmpdir(), "warpweft-test-cache-"));
  process.env.WARPWEFT_CACHE_DIR = folder;
  return () => rmSync(folder, { recursive: true, force: true });
}
