#!/usr/bin/env bash
# Installs the present commit outside the checkout, from a git URL and from its package, and tries both.
#
#   [CARGO_TARGET_DIR=DIR] scripts/check_install.sh [ARGUMENTS OF CARGO INSTALL]
set -euo pipefail
# shellcheck source=scripts/packaging.sh
source "$(dirname "$0")/packaging.sh"

url=file://$(realpath "$(git rev-parse --git-common-dir)")
install_and_try "$scratch/from-git" --git "$url" --rev "$(git rev-parse HEAD)" "$@" omnius
install_package "$scratch/from-package" "$@"
