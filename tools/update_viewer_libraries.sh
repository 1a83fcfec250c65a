#!/usr/bin/env bash
# Copy the page's libraries, unchanged, into evalkit/views/viewer/vendor. Only this script needs Node.
set -euo pipefail
PREACT=11.3.0
HTM=3.1.1

vendor="$(cd "$(dirname "$0")/.." && pwd)/evalkit/views/viewer/vendor"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
npm install --silent --no-save --ignore-scripts --prefix "$scratch" "preact@$PREACT" "htm@$HTM"
cd "$scratch/node_modules"

cp preact/dist/preact.mjs "$vendor/preact.js"
cp preact/hooks/dist/hooks.mjs "$vendor/preact-hooks.js"
cp htm/dist/htm.mjs "$vendor/htm.js"
cp htm/LICENSE "$vendor/LICENSE-htm"
{
  echo "This page holds htm $HTM, under the Apache License 2.0. $(grep -m1 -o 'Copyright 20.*' htm/LICENSE)"
  echo "It also holds Preact $PREACT, under this licence:"
  echo
  cat preact/LICENSE
} >"$vendor/NOTICE"
