# The demo bins its own system and a file, and says what is wrong with one that it cannot read.
. c-tests/support/script.bash
demo=build/demo/demo points=$scratch/points.f32
$demo | grep 'the results are identical'

zero='\x00\x00\x00\x00' one='\x00\x00\x80\x3f' nan='\x00\x00\xc0\x7f'
printf "$zero$zero$zero$one$zero$zero$one$one$one" >"$points"
$demo "$points" 1.2 | grep 'all 2 neighbors of 3 sampled points'
says "POINTS needs WIDTH" $demo "$points" ""
says "WIDTH must be a number" $demo "$points" 1,5
says "width is 0" $demo "$points" 0
says "No such file" $demo "$scratch/absent" 1
says "Is a directory" $demo "$scratch" 1
printf "$zero$nan$zero" >>"$points"
says "point 3 (counting from 0) has y = NaN" $demo "$points" 1
printf "$zero" >>"$points"
says "12 bytes a point" $demo "$points" 1
printf '1.0 2.0 3.0\n' >"$points"
says "binary float32" $demo "$points" 1
