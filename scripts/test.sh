#!/usr/bin/env bash
# Runs the tests, after installing the programs that they drive if any is missing.
# Arguments go to `cargo test`.
set -euo pipefail
cd "$(dirname "$0")/.."

missing=()
command -v curl >/dev/null || missing+=(curl)
for program in fish jq zsh; do
    command -v $program >/dev/null || missing+=("$program")
done
parallel --version 2>/dev/null | grep GNU >/dev/null || missing+=(parallel)
command -v ssh-keygen >/dev/null || missing+=(openssh-client)

if [ ${#missing[@]} -gt 0 ]; then
    if ! command -v apt-get >/dev/null; then
        echo "error: the tests need ${missing[*]}" >&2
        echo "hint: install that with your package manager, and run this again" >&2
        exit 1
    fi
    elevate=()
    [ "$(id -u)" -eq 0 ] || elevate=(sudo)
    "${elevate[@]}" apt-get update -qq
    "${elevate[@]}" apt-get install -y -qq "${missing[@]}"
fi

exec cargo test --locked "$@"
