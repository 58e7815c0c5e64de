// Builds peers.cu with nvcc, and calls it.
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import koffi from "koffi";
import { fail } from "../../examples/support.ts";

/** This way round, it is right for the bundle in dist/bench too. */
const SOURCE = fileURLToPath(new URL("../../bench/gpu/peers.cu", import.meta.url));

export interface PeerCall {
  /** A function of peers.cu. */
  readonly symbol: string;
  readonly pointers: readonly bigint[];
  readonly numbers: readonly number[];
}

export interface Peers {
  readonly compiler: string;
  useDevice(index: number): void;
  /** How long that many runs take on the device's clock. */
  milliseconds(call: PeerCall, repeats: number): number;
}

function findNvcc(): string {
  const { NVCC, CUDA_HOME, CUDA_PATH } = process.env;
  const inToolkits = [CUDA_HOME, CUDA_PATH].flatMap((root) => (root ? [join(root, "bin/nvcc")] : []));
  return NVCC ?? inToolkits.find((path) => existsSync(path)) ?? "nvcc";
}

export function buildPeers(architecture: string): Peers {
  const nvcc = findNvcc();
  const flags = ["-O3", "-std=c++17", `-arch=${architecture}`];
  const folder = mkdtempSync(join(tmpdir(), "warpweft-peers-"));
  process.on("exit", () => rmSync(folder, { recursive: true, force: true }));
  const path = join(folder, "peers.so");
  let version: string;
  try {
    version = execFileSync(nvcc, ["--version"], { encoding: "utf8" });
    execFileSync(nvcc, [...flags, "-shared", "-Xcompiler", "-fPIC", SOURCE, "-o", path], { stdio: ["ignore", 2, 2] });
  } catch (error) {
    fail(`${nvcc} did not build the peers (${(error as Error).message}). Name CUDA's compiler in NVCC or CUDA_HOME.`);
  }
  const library = koffi.load(path);
  const check = (what: string, error: string | null): void => {
    if (error) throw new Error(`${what} failed: ${error}.`);
  };
  return {
    compiler: `nvcc ${/release (\S+),/.exec(version)?.[1] ?? "of an unknown version"}, ${flags.join(" ")}`,
    useDevice: (index) => check("cudaSetDevice", library.func("const char *use_device(int)")(index)),
    milliseconds({ symbol, pointers, numbers }, repeats) {
      const time = new Float32Array(1);
      const peer = library.func(`const char *${symbol}(void *, double *, int, float *)`);
      check(symbol, peer(BigUint64Array.from(pointers), Float64Array.from(numbers), repeats, time));
      return time[0];
    },
  };
}
