#!/usr/bin/env bash
# Type-checks and builds the playground, and drives it in Chromium. Also compares warpweft/npy with NumPy.
set -euo pipefail
cd "$(dirname "$0")/.."

.ci/install.sh chromium numpy
.ci/build.sh

WARPWEFT_REQUIRE=numpy npx vitest run --project unit test/npy/numpy.test.ts

cd playground
npm ci --no-audit --no-fund --ignore-scripts
npm run typecheck
npx vite build --logLevel warn
npm test
