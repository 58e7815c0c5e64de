#!/usr/bin/env bash
# Runs the code blocks of the manual against the built package, and builds the API reference.
# Name pages, as in `.ci/docs.sh docs/tutorial.md`, to check only those.
set -euo pipefail
cd "$(dirname "$0")/.."

[[ -f dist/index.js && -z $(find src -type f -newer dist/index.js ! -name '*.generated.ts' -print -quit) ]] || .ci/build.sh

(($#)) || npm run docs
WARPWEFT_TEST_PAGES=$* npx vitest run --config test/docs/vitest.config.ts
