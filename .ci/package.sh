#!/usr/bin/env bash
# The package as users get it: its public API against the report, its manifest, and a program under every build tool.
set -euo pipefail
cd "$(dirname "$0")/.."

.ci/install.sh runtimes
.ci/build.sh
export BUN=$PWD/out/toolchains/runtimes/bin/bun

cd test/toolchains
npm ci --ignore-scripts --no-audit --no-fund
node api-report.mjs
node_modules/.bin/vitest run "$@"
