#!/usr/bin/env bash
# Runs the benchmark at tiny sizes with every peer, which checks all their results.
set -euo pipefail
cd "$(dirname "$0")/.."

peers=unchecked,one-thread,c,js,jax,gpujs
.ci/install.sh compilers numerics
if [[ $(uname -m) == x86_64 ]]; then
  .ci/install.sh ispc
  peers=all
fi
.ci/build.sh
npm ci --prefix bench/rivals --omit=optional --ignore-scripts --no-audit --no-fund
npx tsc --project bench/rivals
npm run bench -- --quick --peers "$peers"
npm run bench-everyday -- --quick --device cpu,wasm --js
npm run bench-gradients -- --quick
npm run bench-layouts -- --quick --device wasm
npm run bench-programs -- --quick
npm run bench-library -- --quick
