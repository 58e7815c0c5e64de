#!/usr/bin/env bash
# Type-checks and builds the playground, and drives it in Chromium.
set -euo pipefail
cd "$(dirname "$0")/.."

.ci/install.sh chromium
.ci/build.sh

cd playground
npm ci --no-audit --no-fund --ignore-scripts
npm run typecheck
npx vite build --logLevel warn
npm test
