#!/usr/bin/env bash
# Runs the wasm back end with nothing but Node on the PATH, in Chromium, and under Bun and Deno.
# It needs Debian and micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

source .ci/share.sh
runtimes=$PWD/out/toolchains/runtimes
.ci/install.sh chromium runtimes

printf '\n== with nothing but Node (at %d s)\n' "$SECONDS"
mkdir "$scratch/bin"
# npm runs its scripts through sh.
for program in node npm sh; do ln -s "$(command -v "$program")" "$scratch/bin/"; done
bare() { env -u CC -u WARPWEFT_DEVICE PATH="$scratch/bin" WARPWEFT_REQUIRE=wasm EDGES_OUT_FOLDER="$scratch" "$@"; }
bare npm run edges -- --size 256 | tee "$scratch/edges"
grep --quiet 'wasm, WebAssembly' "$scratch/edges"
bare npm test -- --project unit --project system --project compiler --project cpu drivers/compiler drivers/cache codegen/instructions conformance/launch

printf '\n== in Chromium, Bun and Deno (at %d s)\n' "$SECONDS"
share 3/5 env BUN="$runtimes/bin/bun" DENO="$runtimes/bin/deno" npm run test-platforms
