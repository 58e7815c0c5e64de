#!/usr/bin/env bash
# The cuda and hip drivers without a GPU: their bindings against the vendors' headers, and the rest on the test double.
set -euo pipefail
cd "$(dirname "$0")/.."

source .ci/share.sh
.ci/install.sh compilers
toolchains=$(.ci/gpu-toolchains.sh)
eval "$toolchains"
double=$(test/cuda-double/build.sh)
eval "$double"
export WARPWEFT_REQUIRE=cuda

npx vitest run --project unit test/cuda/

export WARPWEFT_CUDA_DRIVER=$WARPWEFT_TEST_DOUBLE WARPWEFT_NVRTC=$WARPWEFT_TEST_DOUBLE
share 1/6 npx vitest run --project cuda
.ci/build.sh
kit=$(mktemp -d)
trap 'rm -rf "$kit"' EXIT
node test/kit/build.mjs "$kit"
share 2/8 env NVCC="$PWD/test/cuda-double/toolkit/nvcc" "$kit/run.sh" cuda --quick | grep --invert-match 'in another share$'
if command -v nvcc >/dev/null; then
  node dist/bench/gpu.js --build-only --arch sm_90
else
  echo "Skipped, as there is no nvcc: building the benchmark's peers."
fi
