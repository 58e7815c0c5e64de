import type { Workload } from "../workload.ts";
import { blackScholes } from "./black-scholes.ts";
import { dot } from "./dot.ts";
import { edges } from "./edges.ts";
import { heat } from "./heat.ts";
import { byteHistogram } from "./histogram.ts";
import { launches } from "./launch.ts";
import { mandelbrot } from "./mandelbrot.ts";
import { matmul } from "./matmul.ts";
import { nbody } from "./nbody.ts";
import { prefixSum } from "./scan.ts";
import { floatSort } from "./sort.ts";
import { sparse } from "./sparse.ts";
import { stream } from "./stream.ts";
import { warpSum } from "./warp-sum.ts";

export const WORKLOADS: Readonly<Record<string, Workload>> = {
  "stream-copy-f32": stream("copy", "f32"),
  "stream-mul-f32": stream("mul", "f32"),
  "stream-add-f32": stream("add", "f32"),
  "stream-triad-f32": stream("triad", "f32"),
  "stream-copy-f64": stream("copy", "f64"),
  "stream-mul-f64": stream("mul", "f64"),
  "stream-add-f64": stream("add", "f64"),
  "stream-triad-f64": stream("triad", "f64"),
  mandelbrot,
  nbody: nbody("plain"),
  "nbody-tiled": nbody("tiled"),
  "black-scholes": blackScholes,
  heat,
  matmul,
  "warp-sum": warpSum,
  sparse,
  dot,
  scan: prefixSum,
  histogram: byteHistogram,
  sort: floatSort,
  edges,
  "launch-queued": launches("queued"),
  "launch-waited": launches("waited"),
  "launch-transform": launches("transform"),
};

/** It is also run on one thread. */
export const SCALING_WORKLOAD = "mandelbrot";
