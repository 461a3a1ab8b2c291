build/c-tests/cuda: build/c-tests/neighbors/listing.c.o
