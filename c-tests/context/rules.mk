WATCH_ALLOCATOR := $(addprefix -Xlinker --wrap=,malloc calloc realloc posix_memalign free mmap munmap dlsym)
build/c-tests/c: EXTRA_LIBS += $(WATCH_ALLOCATOR)
