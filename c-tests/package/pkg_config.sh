# After its prefix has moved, cellfold.pc links either library, and everything reports the version in Cargo.toml.
. c-tests/package/support.bash
need pkg-config
says "LIBDIR is /usr/lib" make -s install PREFIX="$scratch/unused" LIBDIR=/usr/lib
says "PREFIX is empty" make -s install DESTDIR="$scratch/unused" PREFIX=
[[ ! -e $scratch/unused ]] || fail "a refused install left files"

version=$(packaging/version)
install_and_move LIBDIR=lib/multi-arch
export PKG_CONFIG_PATH=$prefix/lib/multi-arch/pkgconfig
cp examples-c/bin_particles.c "$scratch"
cd "$scratch"
[[ $(pkg-config --modversion cellfold) == "$version" ]] || fail "cellfold.pc has another version"

# pkg-config escapes spaces, for a shell or a Makefile to read.
eval "$CC bin_particles.c $(pkg-config --cflags --libs cellfold) -o shared"
readelf -d shared | grep -F "[libcellfold.so.${version%%.*}]"
LD_LIBRARY_PATH=$prefix/lib/multi-arch ./shared

cat >version.c <<'END'
#include <cellfold.h>
#include <stdio.h>
int main(void) {
    printf("%s %d.%d.%d", cellfold_version(), CELLFOLD_VERSION_MAJOR, CELLFOLD_VERSION_MINOR, CELLFOLD_VERSION_PATCH);
}
END
eval "$CC version.c $(pkg-config --cflags cellfold) $(pkg-config --variable=archive cellfold) -lm -lpthread -ldl -o static"
[[ $(./static) == "$version $version" ]] || fail "the library and its header say $(./static), not $version"
eval "test -f $(pkg-config --variable=fortran_source cellfold)"
