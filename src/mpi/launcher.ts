// Telling from the environment what has started this process.

/** The two families of MPI libraries. Within each, programs run without being compiled anew. */
export type Abi = "Open MPI" | "MPICH";

export interface Launcher {
  /** As the subject of a sentence. */
  readonly name: string;
  /** The libraries that can join its jobs, likeliest first. */
  readonly abis: readonly Abi[];
  /** The number of ranks, where it tells. */
  readonly size: number | undefined;
}

const count = (text: string | undefined): number | undefined => Number(text) || undefined;

export function findLauncher(env: Readonly<Record<string, string | undefined>>): Launcher | undefined {
  if (env.OMPI_COMM_WORLD_SIZE) {
    return { name: "Open MPI's mpirun", abis: ["Open MPI"], size: count(env.OMPI_COMM_WORLD_SIZE) };
  }
  if (env.MPI_LOCALNRANKS || env.PMI_PORT) {
    return { name: "MPICH's mpiexec", abis: ["MPICH"], size: count(env.PMI_SIZE) };
  }
  const abis: Abi[] = env.PMIX_RANK ? ["Open MPI", "MPICH"] : ["MPICH", "Open MPI"];
  // A batch script has SLURM_NTASKS and SLURM_PROCID too, but no step. A step of one task may be just a shell.
  const tasks = count(env.SLURM_STEP_NUM_TASKS) ?? (count(env.SLURM_PROCID) && count(env.SLURM_NTASKS));
  if (tasks) return tasks > 1 ? { name: "srun", abis, size: tasks } : undefined;
  const isLaunched = env.PMIX_RANK || env.PMI_RANK || env.PMI_SIZE || env.PALS_RANKID;
  return isLaunched ? { name: "An MPI launcher", abis, size: count(env.PMI_SIZE) } : undefined;
}
