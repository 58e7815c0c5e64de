// Apart from collect.ts, which runs anew for each file, while the device that is being watched stays open.
import { gpuFactsOf, watchLaunches } from "./launches.ts";

/** For each program, one launch of each kind that needs code of its own. */
export const seen = new Map();

watchLaunches((launch) => {
  if (!seen.has(launch.program)) seen.set(launch.program, new Map());
  seen.get(launch.program).set(JSON.stringify(gpuFactsOf(launch)), {
    ...launch,
    views: launch.views.map((view) => ({ ...view, memory: {} })),
  });
});
