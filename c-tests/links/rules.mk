build/c-tests/cuda: build/c-tests/links/pool.c.o
