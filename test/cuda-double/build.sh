#!/usr/bin/env bash
# Builds the double, and prints the variable that names it. Use: eval "$(test/cuda-double/build.sh)".
# It needs g++, and the headers of .ci/gpu-toolchains.sh.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
out=$here/../../out/cuda-double
mkdir -p "$out"
cd "$out"
library=$PWD/libcuda-double.so

kernel_command="g++ -std=c++17 -O0 -pipe -shared -fPIC -nostdlib -Wl,-Bsymbolic -fno-strict-aliasing -ffp-contract=off"
kernel_command+=" -fno-exceptions -fno-asynchronous-unwind-tables -ftemplate-depth=2000 -fno-gnu-unique -w"
kernel_command+=" -fsanitize=alignment -fno-sanitize-recover=all -include '$here/device-side.h'"
cuda_headers=("$WARPWEFT_TEST_CUDA"/targets/*/include)

if [[ ! -f $library || -n $(find "$here" -newer "$library" \( -name '*.cpp' -o -name '*.h' -o -name '*.sh' \)) ]]; then
  # As one unit, which halves the time.
  printf '#include "%s"\n' "$here"/*.cpp |
    g++ -std=c++17 -O1 -Wall -Werror -shared -fPIC -pthread -Wl,-Bsymbolic,-z,nodelete -U_FORTIFY_SOURCE \
      -isystem "${cuda_headers[0]}" -isystem "$WARPWEFT_TEST_HIP_HEADERS" -D__HIP_PLATFORM_AMD__ \
      "-DKERNEL_COMMAND=\"$kernel_command\"" -x c++ - -o "$library.$$" -ldl >&2
  mv "$library.$$" "$library"
fi
printf 'export %s=%q\n' WARPWEFT_TEST_DOUBLE "$library"
