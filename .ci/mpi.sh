#!/usr/bin/env bash
# Runs jobs of several ranks under Open MPI and MPICH, over shared memory and loopback.
# With WARPWEFT_REQUIRE=mpi-large it also passes a message of over 2 GiB, which takes 5 GiB of memory.
set -euo pipefail
cd "$(dirname "$0")/.."

.ci/install.sh mpi
npm run --silent generate
WARPWEFT_REQUIRE=${WARPWEFT_REQUIRE:-},openmpi,mpich npx vitest run --config test/mpi/vitest.config.ts
