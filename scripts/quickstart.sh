#!/usr/bin/env bash
# Builds omnius, and has a model repair a broken file in a scratch folder, with the host as the judge.
# Arguments go to omnius. With none, the model is local/smollm2-1.7b, a download of 3.4 GB.
set -euo pipefail
cd "$(dirname "$0")/.."

cargo build --release --locked
omnius=$(realpath "${CARGO_TARGET_DIR:-target}/release/omnius")
[ $# -gt 0 ] || set -- --model local/smollm2-1.7b

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cat >size.sh <<'BROKEN'
# Prints the area of a rectangle.
width=$1
height=$2
echo $((width + height))
BROKEN

"$omnius" "size.sh adds width and height, but it must multiply them. Fix it." \
    --check 'sh size.sh 6 7 | grep -x 42' --max-turns 12 --no-stdin "$@"
cat size.sh
