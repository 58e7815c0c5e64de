#!/usr/bin/env bash
# The conformance suite and the fuzzer on PoCL and on Intel's runtime (which has subgroups), and a part under Oclgrind.
# It needs Debian and micromamba. Name some of pocl, intel and oclgrind to run only those.
set -euo pipefail
cd "$(dirname "$0")/.."
export WARPWEFT_REQUIRE=opencl

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

source .ci/share.sh
.ci/install.sh opencl

pocl() (
  # It would otherwise compile each kernel again for every shape of block.
  export OCL_ICD_VENDORS=/etc/OpenCL/vendors/pocl.icd POCL_CACHE_DIR=$scratch/pocl POCL_WORK_GROUP_SPECIALIZATION=0
  share 1/5 npx vitest run --project opencl --project unit test/drivers/opencl test/conformance
)

intel() (
  if [[ $(uname -m) != x86_64 ]]; then
    echo "Skipped: Intel's OpenCL runtime needs x86-64."
    exit
  fi
  prefix=$PWD/out/toolchains/intel-opencl
  .ci/install.sh intel-opencl
  export OCL_ICD_VENDORS=$prefix/etc/OpenCL/vendors LD_PRELOAD=$prefix/lib/libstdc++.so.6
  # A version that no longer offered them would have every test of real warps skipped.
  npx tsx --eval 'import("./src/index.ts").then((ww) => ww.openDevice("opencl", { warpSize: 16 }))'
  share 2/5 npx vitest run --project opencl
)

# It interprets, and reports stray accesses, data races and barriers that only some threads reach.
oclgrind() (
  export WARPWEFT_OPENCL=/usr/lib/oclgrind/liboclgrind-rt.so OCLGRIND_DATA_RACES=1
  npx vitest run --project opencl gpu-paths language-views >"$scratch/oclgrind" 2>&1 || status=$?
  cat "$scratch/oclgrind"
  ! grep --quiet --extended-regexp 'Kernel: |Oclgrind - |OCLGRIND FATAL' "$scratch/oclgrind" && exit "${status:-0}"
)

(($#)) || set -- pocl intel oclgrind
for runtime; do
  printf '\n== opencl on %s (at %d s)\n' "$runtime" "$SECONDS"
  "$runtime"
done
