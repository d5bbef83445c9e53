# What check_install.sh and release.sh share. It moves to the top of the checkout, and makes $scratch.
# shellcheck shell=bash

fail() {
    printf 'error: %s\nhint: %s\n' "$1" "$2" >&2
    exit 1
}

[ -z "${CARGO_TARGET_DIR:-}" ] || CARGO_TARGET_DIR=$(realpath -m "$CARGO_TARGET_DIR")
cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit
checkout=$PWD
[ -z "$(git status --porcelain)" ] || fail "the checkout has changes" "commit them, since only a commit is installed"

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$scratch/target}
version=$(cargo pkgid | sed 's/.*[#@]//')
crate=$CARGO_TARGET_DIR/package/omnius-$version.crate

# Installs below the folder $1, with the rest as arguments of `cargo install`, and tries the binary.
install_and_try() {
    (cd "$scratch" && cargo install --locked --no-track --root "$@")
    "$checkout/scripts/try_binary.py" "$1/bin/omnius"
}

# The same, from the archive that `cargo package` makes.
install_package() {
    cargo package --locked --no-verify
    # With the archive's old times, cargo would take a build of the checkout for this one's.
    tar --extract --touch --file "$crate" --directory "$scratch"
    install_and_try "$@" --path "$scratch/omnius-$version"
}
