build/c-tests/cuda: $(patsubst %,build/c-tests/cells/%.c.o,scene_making scene_building reference all_pairs)
build/c-tests/cells/fast_math.c.o: EXTRA_FLAGS = -O3 -ffast-math -ffp-contract=fast
build/c-tests/cells/kernels.cu.o: EXTRA_FLAGS = --use_fast_math
