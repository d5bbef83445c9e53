#!/usr/bin/env bash
# Installs Ollama from conda-forge, imports SmolLM2-1.7B-Instruct as the model `smol`, and runs
# a command while the server is up. With no command it serves until interrupted.
#
#   scripts/ollama.sh [COMMAND [ARGUMENT...]]
#
# Everything goes under OMNIUS_OLLAMA_DIR (default ~/.cache/omnius/ollama), and finished steps
# are skipped. The first run downloads 3.4 GB and needs 8 GB of disk.
set -euo pipefail

dir=${OMNIUS_OLLAMA_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/omnius/ollama}
hub=${HF_ENDPOINT:-https://huggingface.co}
repository=HuggingFaceTB/SmolLM2-1.7B-Instruct

export OLLAMA_HOST=${OLLAMA_HOST:-127.0.0.1:11434}
export OLLAMA_MODELS=$dir/models OLLAMA_NO_CLOUD=1
export PATH=$PATH:$dir/env/bin

install_ollama() {
    if ! command -v micromamba >/dev/null; then
        echo "error: neither ollama nor micromamba is installed" >&2
        echo "hint: install Ollama (https://ollama.com/download) or micromamba, and run this again" >&2
        exit 1
    fi
    echo "installing Ollama into $dir/env" >&2
    micromamba create --yes --quiet --prefix "$dir/env" --channel conda-forge 'ollama=*=cpu*' >&2
}

start_server() {
    ollama serve >"$dir/serve.log" 2>&1 &
    server=$!
    trap 'kill "$server" 2>/dev/null; wait "$server" 2>/dev/null || true' EXIT
    for _ in $(seq 100); do
        if ollama list >/dev/null 2>&1; then return; fi
        sleep 0.2
    done
    echo "error: Ollama did not start; see $dir/serve.log" >&2
    exit 1
}

import_model() {
    local weights=$dir/weights file
    mkdir -p "$weights"
    for file in config.json generation_config.json special_tokens_map.json \
        tokenizer.json tokenizer_config.json model.safetensors; do
        [ -f "$weights/$file" ] && continue
        echo "downloading $repository/$file" >&2
        curl --fail --location --progress-bar --retry 3 --continue-at - \
            --output "$weights/$file.part" "$hub/$repository/resolve/main/$file"
        mv "$weights/$file.part" "$weights/$file"
    done
    echo "importing the model as smol, which takes a few minutes" >&2
    printf 'FROM "%s"\n' "$weights" >"$dir/Modelfile"
    ollama create smol --quantize q4_K_M --file "$dir/Modelfile" >"$dir/create.log" 2>&1 || {
        echo "error: the import failed; see $dir/create.log" >&2
        exit 1
    }
    rm -r "$weights"
}

mkdir -p "$dir"
server=
command -v ollama >/dev/null || install_ollama
ollama list >/dev/null 2>&1 || start_server
ollama show smol >/dev/null 2>&1 || import_model

if [ $# -gt 0 ]; then
    "$@"
else
    echo "Ollama serves ollama/smol at $OLLAMA_HOST" >&2
    [ -z "$server" ] || wait "$server"
fi
