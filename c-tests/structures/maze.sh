# The maze example on the CPU, with files as people save them and with broken ones.
. c-tests/support/script.bash
[ -x build/examples-c/maze_search ] || missing nvcc
search() { build/examples-c/maze_search cpu "$scratch/map" "$scratch/scen"; }
map() { printf "type octile$2height 3$2width 5$2map$2..@..$2$1$2.....$2$2" >"$scratch/map"; }
scenario() { printf "version 1$2""0\tm\t5\t3\t0\t0\t$1$2$2" >"$scratch/scen"; }

for ending in '\n' '\r\n'; do
    map ..@.. "$ending" && scenario '4\t0\t6.82842712' "$ending"
    [ "$(search | grep -c ' 1 paths of the right length')" = 2 ] || fail "no path with lines that end in $ending"
done
scenario '4\t0\t6' '\n' && says "6.828427 long, not 6" search
scenario '2\t0\t2' '\n' && says "no path" search
scenario '5\t0\t2' '\n' && says "scenario 1 lies outside" search
scenario '4\t0' '\n' && says "scenario 1 needs nine columns" search
map ..@. '\n' && says "row 2 has another width" search
