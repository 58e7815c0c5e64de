// Who warpweft is measured against, and whether they are here.
import { C_COMPILER, C_FLAGS, ISPC, versionOf } from "./compilers.ts";

export interface Peer {
  readonly title: string;
  /** Its version and settings, or nothing if it is absent. */
  describe(): string | undefined;
  readonly install?: string;
}

const inC = (title: string): Peer => ({
  title,
  describe: () => versionOf(C_COMPILER)?.concat(`, ${C_FLAGS.join(" ")}`),
  install: "install gcc, or set OPENMP_CC to a C compiler that has OpenMP",
});

export const PEERS = {
  unchecked: { title: "without checks", describe: () => "the same kernels with checks: false" },
  "one-thread": { title: "one thread", describe: () => "the same kernels with threads: 1" },
  c: inC("OpenMP C"),
  "c-simd": inC("C with omp simd"),
  ispc: {
    title: "ISPC",
    describe: () => versionOf(C_COMPILER) && versionOf(ISPC)?.match(/\d+\.\d+\.\d+/)?.[0],
    install: "run `micromamba create -p out/toolchains/ispc -c conda-forge ispc`, or set ISPC; it needs gcc too",
  },
  js: { title: "JavaScript", describe: () => `Node ${process.version}, a plain loop on one thread` },
} satisfies Record<string, Peer>;

export type PeerName = keyof typeof PEERS;
