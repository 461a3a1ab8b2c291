# Programs that need MPI lie in folders of their own. Without mpicc they are not built, and their tests are skipped.
MPICC ?= mpicc
with_mpi = $(if $(shell command -v $(MPICC)),$(1))
MPI_TEST_OBJECTS := $(call objects,c-tests/mpi/ranks/*.c)
MPI_EXAMPLES := $(call programs,examples-c/mpi/*.c)

$(MPI_TEST_OBJECTS) $(MPI_EXAMPLES) $(MPI_EXAMPLES:=.c.o): private override CC = $(MPICC)

build/c-tests/mpi/on_ranks: $(MPI_TEST_OBJECTS) $(call objects,c-tests/support/*.c c-tests/context/allocator.c) $(ARCHIVE)
	$(MPICC) $^ $(WATCH_ALLOCATOR) $(SYSTEM_LIBS) -o $@

examples: $(call with_mpi,$(MPI_EXAMPLES))
test-programs: $(call with_mpi,build/c-tests/mpi/on_ranks)
