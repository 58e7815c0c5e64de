#!/usr/bin/env bash
# Runs the opencl back end on three runtimes that need no GPU: PoCL, Intel's (which has subgroups) and Oclgrind.
# It needs Debian and micromamba. Name some of pocl, intel and oclgrind to run only those.
set -euo pipefail
cd "$(dirname "$0")/.."
export WARPWEFT_REQUIRE=opencl

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

packages=(ocl-icd-libopencl1 pocl-opencl-icd oclgrind opencl-c-headers)
if ! dpkg --status "${packages[@]}" >/dev/null 2>&1; then
  sudo=()
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" apt-get update -qq
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "${packages[@]}"
fi

# These runtimes compile slowly, and the whole suite on both does not fit CI's time. WHOLE_SUITE=1 runs it.
part() {
  if [[ -n ${WHOLE_SUITE:-} ]]; then echo test/conformance; else printf 'conformance/%s.test ' "$@"; fi
}

pocl() (
  # It would otherwise compile each kernel again for every shape of block.
  export OCL_ICD_VENDORS=/etc/OpenCL/vendors/pocl.icd POCL_CACHE_DIR=$scratch/pocl POCL_WORK_GROUP_SPECIALIZATION=0
  npx vitest run --project opencl --project unit test/drivers/opencl $(part blocks views queues gpu-paths)
)

intel() (
  if [[ $(uname -m) != x86_64 ]]; then
    echo "Skipped: Intel's OpenCL runtime needs x86-64."
    exit
  fi
  prefix=$PWD/out/toolchains/intel-opencl
  [[ -f $prefix/lib/libstdc++.so.6 ]] ||
    micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge intel-opencl-rt
  export OCL_ICD_VENDORS=$prefix/etc/OpenCL/vendors LD_PRELOAD=$prefix/lib/libstdc++.so.6
  # A version that no longer offered them would have every test of real warps skipped.
  npx tsx --eval 'import("./src/index.ts").then((ww) => ww.openDevice("opencl", { warpSize: 16 }))'
  npx vitest run --project opencl $(part warps intrinsics lanes)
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
