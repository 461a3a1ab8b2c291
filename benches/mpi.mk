# make bench-mpi times 1, 2, 4 ... ranks, up to RANKS. CASES=strong, weak or clustered narrows it.
RANKS ?= $(shell nproc)
.PHONY: bench-mpi
build/benches/mpi/scaling build/benches/mpi/scaling.c.o: private override CC = $(MPICC)

bench-programs: $(call with_mpi,build/benches/mpi/scaling)

bench-mpi: build/benches/mpi/scaling
	@c-tests/mpi/launch $(RANKS) $< $(CASES)
