# The manual's Fortran snippet compiles.
. c-tests/docs/snippets.bash
need "${FC:=gfortran}"
{
    snippets fortran docs/fortran.md | sed '/^use cellfold$/a\
real(8) :: x(3, 10), lx, ly, lz\
integer(8) :: at'
    echo end
} >"$scratch/snippets.f90"
$FC -fsyntax-only -J "$scratch" bindings/fortran/cellfold.f90 "$scratch/snippets.f90"
