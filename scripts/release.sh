#!/usr/bin/env bash
# Writes the files of a release to target/dist: the package, a binary built from it, and their digests.
#
#   [CARGO_TARGET_DIR=DIR] scripts/release.sh [ARGUMENTS OF CARGO INSTALL]
set -euo pipefail
# shellcheck source=scripts/packaging.sh
source "$(dirname "$0")/packaging.sh"

grep -qxF "## $version" CHANGELOG.md || fail "CHANGELOG.md has no heading for $version" "add \"## $version\""
name=omnius-$version-$(rustc --print host-tuple)
prefix=$scratch/$name
install_package "$prefix" "$@"

share=$prefix/share
mkdir -p "$share"/{doc/omnius,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}
cp -r README.md CHANGELOG.md LICENSE docs "$share/doc/omnius"
"$prefix/bin/omnius" man --dir "$share/man/man1"
"$prefix/bin/omnius" completions bash >"$share/bash-completion/completions/omnius"
"$prefix/bin/omnius" completions zsh >"$share/zsh/site-functions/_omnius"
"$prefix/bin/omnius" completions fish >"$share/fish/vendor_completions.d/omnius.fish"

mkdir -p target/dist
tar --create --gzip --sort name --owner 0 --group 0 --numeric-owner --mtime "@$(git log -1 --format=%ct)" \
    --file "target/dist/$name.tar.gz" --directory "$scratch" "$name"
cp "$crate" target/dist
cd target/dist
sha256sum "$(basename "$crate")" "$name.tar.gz" | tee SHA256SUMS
