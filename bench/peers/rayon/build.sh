#!/bin/sh
# usage: build.sh CRATES OUTPUT. Builds the Rayon peers offline, from the crates in CRATES.
set -eu
# Cargo writes a lock file beside the manifest, so it works on a copy.
work=$2.cargo
mkdir -p "$work"
cp -Rp "$(dirname "$0")/Cargo.toml" "$(dirname "$0")/src" "$work"
RUSTFLAGS='-C target-cpu=native' cargo build --quiet --release --offline \
    --manifest-path "$work/Cargo.toml" --target-dir "$work/target" \
    --config 'source.crates-io.replace-with="packaged"' --config "source.packaged.directory=\"$1\""
cp "$work/target/release/rayon-peers" "$2"
