#!/usr/bin/env bash
# Runs the embedded models on real weights: a task, an adjudication and a search by meaning.
#
#   scripts/smoke_local.sh [BINARY]
#
# Downloads 360 MB into the usual cache. SmolLM2-135M is too small to be held to solving anything,
# so this asks that it acts, that its reading of one plain sentence is right, and that no exit is false.
set -euo pipefail

binary=${1:-}
if [ -z "$binary" ]; then
    cd "$(dirname "$0")/.."
    # Unoptimised, the model would take many minutes.
    cargo build --locked --release
    binary=${CARGO_TARGET_DIR:-target}/release/omnius
fi
binary=$(realpath "$binary")

scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT
mkdir "$scratch/work"
cd "$scratch/work"
export OMNIUS_MODEL=local/smollm2-135m OMNIUS_STATE_DIR=$scratch/state OMNIUS_CONFIG_DIR=$scratch/config
exec </dev/null

# Fails unless the JSON in the file $1, as `it`, meets the Python condition $2.
expect() {
    python3 -c "import json, os, sys; it = json.load(open(sys.argv[1])); assert $2, it" "$1"
}

"$binary" "Create an empty file named hello.txt" --until 'test -f hello.txt' --max-turns 3 --json >../run.json || true
expect ../run.json 'it["status"] in ("verified", "paused", "needs_input") and it["usage"]["output_tokens"] > 0'
expect ../run.json '(it["status"] == "verified") == os.path.isfile("hello.txt")'
expect ../run.json 'it["turns"] == 1 or it["usage"]["cached_tokens"] > 0'

cat >case.json <<'JSON'
{"id": "door", "question": "Is the door open?", "outcomes": ["yes", "no"],
 "evidence": [{"id": "E1", "content": "The door is open."}],
 "constituents": [{"focus": "the door", "evidence_ids": ["E1"]}, {"focus": "the wording", "evidence_ids": ["E1"]}]}
JSON
"$binary" adjudicate case.json --json >../ruling.json
expect ../ruling.json 'it["outcome"] == "yes" and it["usage"]["cached_tokens"] > 0'
"$binary" verify .omnius/adjudications/door/*/receipt.json

cat >catalog.json <<'JSON'
[{"id": "mail", "kind": "tool", "title": "Mail", "summary": "Send a letter to a colleague"},
 {"id": "weather", "kind": "tool", "title": "Weather", "summary": "Forecast of rain and sunshine"}]
JSON
"$binary" discover --semantic --catalog catalog.json --json "will I need an umbrella" >../found.json
expect ../found.json '[hit["id"] for hit in it["results"]] == ["weather"]'
echo "the embedded models work"
