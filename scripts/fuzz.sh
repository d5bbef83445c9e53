#!/usr/bin/env bash
# Fuzzes the parsers in turn: scripts/fuzz.sh [SECONDS [TARGET...]]. Needs `cargo install cargo-fuzz`.
# The corpus and what fails are kept under target/fuzz.
set -euo pipefail
cd "$(dirname "$0")/.."

seconds=${1:-60}
targets=("${@:2}")
[ ${#targets[@]} -gt 0 ] || targets=(stream written effects journal case receipt)
out=$PWD/target/fuzz

# The versions that omnius itself is built with.
cp Cargo.lock scripts/fuzz/
for target in "${targets[@]}"; do
    corpus=$out/corpus/$target
    mkdir -p "$corpus"
    case $target in
    journal) cp tests/it/run/journal-v1.jsonl "$corpus" ;;
    receipt) cp tests/it/adjudication/receipt-v1.json "$corpus" ;;
    *) cp scripts/fuzz/seeds/"$target"/* "$corpus" ;;
    esac
    # The parsers have no unsafe code, and a sanitizer needs a nightly compiler.
    CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$out} cargo fuzz run --fuzz-dir scripts/fuzz --sanitizer none \
        --no-default-features --codegen-units 16 --release --debug-assertions "$target" "$corpus" -- \
        -max_total_time="$seconds" -timeout=20 -print_final_stats=1 -artifact_prefix="$out/$target-"
done
