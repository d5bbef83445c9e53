#!/usr/bin/env bash
# Installs the pinned programs that scripts/bench_peers.py measures beside omnius. Needs micromamba
# and npm. Everything goes under OMNIUS_PEERS_DIR (default ~/.cache/omnius/peers).
set -euo pipefail

dir=${OMNIUS_PEERS_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/omnius/peers}
mkdir -p "$dir"
micromamba create --yes --quiet --prefix "$dir/aichat" --channel conda-forge aichat=0.30.0
npm install --silent --ignore-scripts --prefix "$dir/codex" @openai/codex@0.177.4
