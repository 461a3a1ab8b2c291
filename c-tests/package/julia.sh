# The Julia example finds all pairs through the installed shared library.
. c-tests/package/support.bash
command -v julia >/dev/null || { echo julia && exit 78; }
install_and_move
LD_LIBRARY_PATH=$prefix/lib julia --startup-file=no bindings/julia/neighbors.jl | grep 'the same as from all pairs'
