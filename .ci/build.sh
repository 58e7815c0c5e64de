#!/usr/bin/env bash
# Builds dist/, unless .ci/run has, whose other steps are reading it.
set -euo pipefail
cd "$(dirname "$0")/.."
[[ -n ${CI_HAS_BUILT:-} ]] || npm run build
