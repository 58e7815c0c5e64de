#!/usr/bin/env bash
# Gives every conformance kernel to the real NVRTC and hiprtc, and reads the machine code of the benchmark's kernels.
# The kernels are those that a run of the suite on `debug` has left in WARPWEFT_TEST_KERNELS, or else new ones.
set -euo pipefail
cd "$(dirname "$0")/.."

toolchains=$(.ci/gpu-toolchains.sh)
eval "$toolchains"

if [[ -z ${WARPWEFT_TEST_KERNELS:-} ]]; then
  WARPWEFT_TEST_KERNELS=$(mktemp -d)
  trap 'rm -rf "$WARPWEFT_TEST_KERNELS"' EXIT
  export WARPWEFT_TEST_KERNELS
  npx vitest run --project debug
fi

WARPWEFT_REQUIRE=gpu-compilers npx vitest run --project unit test/gpu/compilers test/gpu/disassembly
