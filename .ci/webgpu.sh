#!/usr/bin/env bash
# The conformance suite and the fuzzer on the webgpu back end: in Node on lavapipe, and in Chromium on SwiftShader.
# It needs Debian and micromamba. Name node or chromium to run only that.
set -euo pipefail
cd "$(dirname "$0")/.."
export WARPWEFT_REQUIRE=webgpu

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

source .ci/share.sh

in_node() (
  .ci/install.sh vulkan lavapipe
  export VK_ICD_FILENAMES=$PWD/out/toolchains/lavapipe/share/vulkan/icd.d/lvp_icd.$(uname -m).json
  export MESA_SHADER_CACHE_DIR=$scratch
  # A version that no longer offered them would have every test of real warps skipped.
  npx tsx --eval 'import("./src/index.ts").then((ww) => ww.openDevice("webgpu", { warpSize: 4 }))'
  share 1/3 npx vitest run --project webgpu
  .ci/docs.sh docs/webgpu.md
)

in_chromium() {
  .ci/install.sh chromium
  share 3/6 npx vitest run --config vitest.platforms.config.ts --project webgpu
}

(($#)) || set -- node chromium
for host; do
  printf '\n== webgpu in %s (at %d s)\n' "$host" "$SECONDS"
  "in_$host"
done
