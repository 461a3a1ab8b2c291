# Both libraries export exactly the header's functions, and leave the host its own libm.
. c-tests/support/script.bash
$CC -E -P include/cellfold.h | grep -o 'cellfold_[a-z0-9_]*(' | tr -d '(' | sort -u >"$scratch/declared"
nm -g --defined-only build/lib/libcellfold.a | awk 'NF == 3 { print $3 }' | sort | diff "$scratch/declared" -
nm -D --defined-only build/lib/libcellfold.so | awk '{ print $3 }' | sort | diff "$scratch/declared" -
readelf -d build/lib/libcellfold.so | grep -E 'NEEDED.*(cuda|stdc)' && fail "the shared library needs too much"

# Rust's own sqrt and fmod would not set errno.
cat >"$scratch/host.c" <<'END'
#include <cellfold.h>
#include <errno.h>
#include <math.h>
int main(void) { return !(cellfold_version() && isnan(sqrt(-1)) && errno == EDOM && fmod(cbrt(8), 9) > 1); }
END
for compiler in gcc clang; do
    need $compiler
    $compiler -Iinclude -fno-builtin "$scratch/host.c" "${link[@]}" -o "$scratch/host"
    "$scratch/host"
    [[ $(nm -u "$scratch/host" | grep -cwE 'sqrt|fmod|cbrt') == 3 ]] || fail "the archive replaces functions of libm"
done
