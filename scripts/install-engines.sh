#!/usr/bin/env bash
# Installs the stores that the source tests and the backfill benchmark read from, unless they are already installed.
# Needs npm and micromamba.
set -euo pipefail

directory=${SPANLEDGER_ENGINES:-$HOME/.cache/spanledger/test-engines}
mkdir -p "$directory/chdb"

if [ ! -f "$directory/chdb/node_modules/.package-lock.json" ]; then
  npm install --prefix "$directory/chdb" --no-audit --no-fund chdb@3.4.0
fi

if [ ! -x "$directory/conda/bin/minio" ] || [ ! -x "$directory/conda/bin/jaeger-all-in-one" ]; then
  if ! command -v micromamba >/dev/null; then
    echo 'MinIO and Jaeger are installed with micromamba, which was not found.' >&2
    exit 1
  fi
  micromamba create --quiet --yes --prefix "$directory/conda" --channel conda-forge minio-server jaeger-all-in-one
fi
