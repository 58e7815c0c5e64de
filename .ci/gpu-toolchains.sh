#!/usr/bin/env bash
# Installs CUDA's and HIP's run-time compilers, disassemblers and headers, none of which needs a GPU, and prints the
# variables that name them. Use: eval "$(.ci/gpu-toolchains.sh)". It needs micromamba, and Debian for HIP's headers.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)/out/toolchains

"$(dirname "$0")/install.sh" cuda cuda-12 hip

# conda-forge has no headers for HIP. Debian's are unpacked, not installed, as its HIP is too old to use.
if [[ ! -d $root/hip-headers/usr/include/hip ]]; then
  mkdir -p "$root/hip-headers/lists/partial"
  (
    cd "$root/hip-headers"
    apt-get download -qq libamdhip64-dev ||
      { apt-get -o Dir::State::Lists="$PWD/lists" update -qq && apt-get -o Dir::State::Lists="$PWD/lists" download -qq libamdhip64-dev; }
    dpkg --extract libamdhip64-dev_*.deb .
  ) >&2
fi

printf 'export %s=%q\n' \
  WARPWEFT_TEST_CUDA "$root/cuda" \
  WARPWEFT_TEST_CUDA_12 "$root/cuda-12" \
  WARPWEFT_TEST_HIP "$root/hip" \
  WARPWEFT_TEST_HIP_HEADERS "$root/hip-headers/usr/include"
