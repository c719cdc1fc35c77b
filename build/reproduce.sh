#!/usr/bin/env bash
# Builds the last commit twice, in different surroundings, and compares. Then tests what it built.
set -euo pipefail
cd "$(dirname "$0")/.."
cache="$PWD/.cache/dist"
scratch=$(mktemp -d)
tag="localhost/searxng-relay-check-$$"
trap 'rm -rf "$scratch"; podman rmi --ignore "$tag:1" "$tag:2" >/dev/null' EXIT
commit=$(git rev-parse HEAD)

# Only the downloads are shared, and they are checked against the locks each time.
build() (
    number=$1 folder=$2
    umask "$3"
    export TZ=$4 LC_ALL=$5
    mkdir -p "$folder/.cache/dist" "$cache/downloads"
    ln -s "$cache/downloads" "$folder/.cache/dist/downloads"
    git archive "$commit" | tar -x --no-same-permissions --touch -C "$folder"
    "${PYTHON:-python3}" "$folder/build/dist.py" executable image --tag "$tag:$number"
)
first="$scratch/first" second="$scratch/a second/deeper"
build 1 "$first" 022 UTC0 C
build 2 "$second" 077 NPT-5:45 C.UTF-8

for file in SHA256SUMS image.digest; do
    diff "$first/dist/$file" "$second/dist/$file"
done
echo "Both builds of $commit are the same."

pytest="$PWD/.venv/bin/pytest"
cd "$first"
RELAY_COMMAND="$first/dist/relay" RELAY_IMAGE="$tag:1" RELAY_UNPACK_DIR="$scratch/unpacked" \
    "$pytest" tests/executable
