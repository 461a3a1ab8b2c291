# The baseline is the parallel mode of GCC's standard library.
build/benches/partition_cpu.cpp.o: EXTRA_FLAGS = -fopenmp
build/benches/partition_cpu: EXTRA_LIBS = -fopenmp
