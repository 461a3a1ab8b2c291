WATCH_ALLOCATOR := -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=posix_memalign,--wrap=mmap
build/c-tests/c: EXTRA_LIBS += $(WATCH_ALLOCATOR)
