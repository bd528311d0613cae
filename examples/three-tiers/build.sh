#!/bin/sh
# Lints, fetches for, builds and tests the project in the working directory, trusting none of it.
# usage: LINTER=lint.wasm REGISTRY=HOST build.sh --rootfs IMAGE [VM-OPTION]...
set -eu
: "${LINTER:?name a linter, native or WASI}" "${REGISTRY:?name the host to fetch from}"

echo "lint: can read src, and write nothing"
case $LINTER in
*.wasm) wasiwrap --ro src "$LINTER" src/*.c ;;
*) llwrap -p base --rox "$(command -v "$LINTER")" --ro src scwrap "$LINTER" src/*.c ;;
esac

echo "fetch: can reach $REGISTRY, and no other host"
cordon -p default --allow "$REGISTRY" --timeout 5m -- make -s fetch

echo "build and test: in a VM with no network; the results come back if it passes"
fcboot -p guard --workspace . --mode apply --timeout 15m "$@" -- make -s test
