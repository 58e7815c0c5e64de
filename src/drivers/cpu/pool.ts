// The functions of pool/pool.c. Addresses are plain numbers, since those of user space stay below 2^53.
import { ABI_DECLARATIONS } from "../../codegen/c/abi.ts";
import type { Koffi } from "../native/ffi.ts";
import { loadLibrary } from "../native/libraries.ts";
import type { Builder } from "./builder.ts";
import { POOL_SOURCE } from "./pool.generated.ts";

export interface Pool {
  openTeam(threads: number): number;
  closeTeam(team: number): void;
  openDoorbell(team: number): number;
  armDoorbell(team: number): void;
  openStream(team: number): number;
  closeStream(stream: number): void;
  submit(stream: number, words: number, count: number): number;
  linger(stream: number): void;
  takeOutcome(stream: number, result: number): number;
  free(memory: number): void;
  load(path: string): number;
  symbol(library: number, name: string): number;
  unload(library: number): void;
  loadError(): string | null;
}

/** Its time goes to kernels and memcpy, so more optimisation would only slow the first start. */
const FLAGS = ["-std=gnu11", "-O1", "-fPIC", "-shared", "-pthread", "-fno-strict-aliasing"];

function bind(koffi: Koffi, path: string): Pool {
  const library = loadLibrary(koffi, path);
  const address = "uintptr_t";
  const openTeam = library.func("ww_open_team", address, ["int", "void *"]);
  return {
    openTeam: (threads) => openTeam(threads, koffi.node?.env ?? null),
    closeTeam: library.func("ww_close_team", "void", [address]),
    openDoorbell: library.func("ww_open_doorbell", "int", [address]),
    armDoorbell: library.func("ww_arm_doorbell", "void", [address]),
    openStream: library.func("ww_open_stream", address, [address]),
    closeStream: library.func("ww_close_stream", "void", [address]),
    submit: library.func("ww_submit", "int", [address, address, "int"]),
    linger: library.func("ww_linger", "void", [address]),
    takeOutcome: library.func("ww_take_outcome", "int", [address, address]),
    free: library.func("ww_free", "void", [address]),
    load: library.func("ww_load", address, ["str"]),
    symbol: library.func("ww_symbol", address, [address, "str"]),
    unload: library.func("ww_unload", "void", [address]),
    loadError: library.func("ww_load_error", "str", []),
  };
}

const pools = new Map<string, Promise<Pool>>();

/** Builds the pool once for each toolchain. After a failure, the next call tries again. */
export function loadPool(builder: Builder, koffi: Koffi): Promise<Pool> {
  const { identity } = builder.toolchain;
  let pool = pools.get(identity);
  if (!pool) {
    pool = builder.build(ABI_DECLARATIONS + POOL_SOURCE, FLAGS, (path) => bind(koffi, path));
    pools.set(identity, pool);
    pool.catch(() => pools.delete(identity));
  }
  return pool;
}
