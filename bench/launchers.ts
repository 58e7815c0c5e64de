// Starting ranks on this machine alone, over shared memory and loopback.
import { spawnSync } from "node:child_process";

export type Implementation = "Open MPI" | "MPICH";

const PROGRAMS: Record<Implementation, readonly string[]> = {
  "Open MPI": ["mpirun.openmpi", "mpirun"],
  MPICH: ["mpiexec.hydra", "mpirun"],
};
const VERSIONS: Record<Implementation, RegExp> = { "Open MPI": /Open ?(MPI|RTE)/, MPICH: /HYDRA/ };

const ON_THIS_MACHINE = {
  OMPI_MCA_pml: "ob1",
  OMPI_MCA_btl: "self,vader",
  OMPI_MCA_osc: "sm",
  OMPI_MCA_plm: "isolated",
  OMPI_MCA_oob_tcp_if_include: "lo",
  OMPI_MCA_if_base_do_not_resolve: "1",
  // Containers often forbid one process to read another's memory.
  OMPI_MCA_btl_vader_single_copy_mechanism: "none",
  PMIX_MCA_ptl_base_if_include: "lo",
  HYDRA_LAUNCHER: "fork",
  HYDRA_IFACE: "lo",
  UCX_TLS: "self,posix,sysv",
  UCX_NET_DEVICES: "lo",
  // This one looks for GPUs by connecting to X servers.
  HWLOC_COMPONENTS: "-gl,-opencl",
};

export interface Launch {
  /** The program to run follows. */
  command(ranks: number): string[];
  readonly env: Readonly<Record<string, string>>;
}

/** Nothing if that launcher is not on the PATH. */
export function findLaunch(implementation: Implementation): Launch | undefined {
  const program = PROGRAMS[implementation].find((name) =>
    VERSIONS[implementation].test(spawnSync(name, ["--version"], { encoding: "utf8" }).stdout ?? ""),
  );
  if (!program) return undefined;
  const asRoot = process.getuid?.() === 0 ? ["--allow-run-as-root"] : [];
  const options = implementation === "MPICH" ? ["-hosts", "127.0.0.1"] : ["--oversubscribe", ...asRoot];
  return { command: (ranks) => [program, ...options, "-np", String(ranks)], env: ON_THIS_MACHINE };
}
