#!/usr/bin/env bash
# Takes a tool call and its result through every API that Ollama and llama-server offer.
#
#   scripts/ollama.sh scripts/probe_servers.sh
#
# It needs llama-server on the PATH (conda-forge has it as llama.cpp) and a built omnius. SmolLM2's
# own chat template has no tools, so both servers get one from scripts/live.
set -euo pipefail
cd "$(dirname "$0")/.."

omnius=${OMNIUS:-target/debug/omnius}
port=${LLAMA_PORT:-28080}
weights=$(ollama show smol --modelfile | sed -n 's/^FROM //p')
scratch=$(mktemp -d)

llama-server --model "$weights" --port "$port" --ctx-size 4096 --threads 1 --temp 0 \
    --chat-template-file scripts/live/template.jinja >"$scratch/log" 2>&1 &
server=$!
trap 'kill "$server"; ollama rm smol-tools >/dev/null 2>&1; rm -r "$scratch"' EXIT
echo "FROM $weights" | cat - scripts/live/Modelfile >"$scratch/Modelfile"
ollama create smol-tools --file "$scratch/Modelfile" >/dev/null 2>&1
curl --silent --fail --retry 60 --retry-delay 1 --retry-all-errors --output /dev/null \
    "http://127.0.0.1:$port/health"

probe() {
    printf '%-13s %-18s' "$1" "$2"
    "$omnius" doctor "$2" --probe --model "$2/smol-tools" --base-url "$3" --context-size 4096 |
        grep -E 'tool calls|problem:'
}

for provider in ollama openai-compatible openai anthropic; do
    probe Ollama "$provider" "http://${OLLAMA_HOST:-127.0.0.1:11434}/v1"
done
for provider in llamacpp openai anthropic; do
    probe llama-server "$provider" "http://127.0.0.1:$port/v1"
done
