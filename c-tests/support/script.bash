# For the tests that are scripts, c-tests/<topic>/*.sh. They run from the repository's root, after `make test-programs`.
set -euo pipefail
CC=${CC:-cc} CXX=${CXX:-c++}
link=(build/lib/libcellfold.a -lm -lpthread -ldl)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

missing() { echo "$1" && exit 77; }
need() { command -v "$1" >/dev/null || missing "$1"; }
fail() { echo "$1" && exit 1; }

# says WORDS COMMAND...: the command fails, and prints the words.
says() {
    "${@:2}" >"$scratch/said" 2>&1 && fail "succeeded: ${*:2}"
    grep -qF -- "$1" "$scratch/said" || fail "${*:2} said \"$(<"$scratch/said")\", not \"$1\""
}
