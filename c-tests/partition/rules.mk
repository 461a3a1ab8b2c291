build/c-tests/cuda: build/c-tests/partition/cloud.c.o
