#!/usr/bin/env bash
# The cuda and hip drivers without a GPU: their bindings against the vendors' headers, and the rest on the test double.
set -euo pipefail
cd "$(dirname "$0")/.."

.ci/install.sh compilers
toolchains=$(.ci/gpu-toolchains.sh)
eval "$toolchains"
double=$(test/cuda-double/build.sh)
eval "$double"
export WARPWEFT_REQUIRE=cuda

npx vitest run --project unit test/cuda/

export WARPWEFT_CUDA_DRIVER=$WARPWEFT_TEST_DOUBLE WARPWEFT_NVRTC=$WARPWEFT_TEST_DOUBLE
npx vitest run --project cuda
.ci/build.sh
node dist/cli/main.js selftest cuda
NVCC=$PWD/test/cuda-double/toolkit/nvcc node dist/bench/gpu.js --quick
if command -v nvcc >/dev/null; then
  node dist/bench/gpu.js --build-only --arch sm_90
else
  echo "Skipped, as there is no nvcc: building the benchmark's peers."
fi
