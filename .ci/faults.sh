#!/usr/bin/env bash
# The slower tests of faults: the limits, long runs, a cache that eight processes share, and arbitrary JavaScript.
# Name files, as in `.ci/faults.sh limits`, to run only those.
set -euo pipefail
cd "$(dirname "$0")/.."

.ci/install.sh compilers
npm run --silent generate
npx vitest run --config test/faults/vitest.config.ts "$@"
