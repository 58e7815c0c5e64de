#!/usr/bin/env bash
# Installs the package outside the checkout as users do, from a tarball and from a git URL. Each time, it type-checks
# a small program against the published declarations and runs it.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export WARPWEFT_CACHE_DIR="$scratch/cache"

# A repository of the working tree's files, so that changes count before they are committed, and ignored files never.
git init --quiet "$scratch/source"
(cd "$root" && git ls-files -z --cached --others --exclude-standard | tar --null --ignore-failed-read -cT -) |
  tar -xC "$scratch/source"
git -C "$scratch/source" add --all
git -C "$scratch/source" -c user.name=check -c user.email= -c commit.gpgsign=false commit --quiet --message "Snapshot"

use() {
  echo "Installing from $2"
  mkdir "$scratch/$1"
  cd "$scratch/$1"
  echo '{ "private": true, "type": "module" }' >package.json
  npm install --no-audit --no-fund --loglevel=error "$2"
  cp "$root/test/package/consumer.ts" .
  "$root/node_modules/.bin/tsc" --strict --noUncheckedIndexedAccess --module nodenext --target es2022 consumer.ts
  for device in cpu wasm debug; do WARPWEFT_DEVICE=$device node consumer.js; done
  node_modules/.bin/warpweft devices
}

cd "$scratch/source"
ln -s "$root/node_modules" node_modules
npm pack --loglevel=error --pack-destination "$scratch" >/dev/null
use from-tarball "$scratch"/warpweft-*.tgz
use from-git "git+file://$scratch/source"
