# Sanitized builds are for the CPU alone, and lie in build/address and build/thread. Sanitizers are unstable in rustc, so
# RUSTC_BOOTSTRAP unlocks them. The C code is linked to rustc's runtime too, since a program can have only one.
.PHONY: sanitize-address sanitize-thread fuzz
RUST_HOST = $(shell rustc --print host-tuple)
sanitizer_runtime = -Wl,--whole-archive $(wildcard $(shell rustc --print target-libdir)/librustc*_rt.$(1).a) \
    -Wl,--no-whole-archive -Wl,--export-dynamic -lrt

# This one also counts edges for the fuzzer, and checks overflows and debug assertions.
address_RUSTFLAGS := -Cdebug-assertions -Cpasses=sancov-module $(addprefix -Cllvm-args=-sanitizer-coverage-,level=3 inline-8bit-counters pc-table)
# ThreadSanitizer must see into the standard library's locks.
thread_CARGO_FLAGS := -Zbuild-std

build/%/sanitized.a: FORCE
	NVCC=none RUSTC_BOOTSTRAP=1 RUSTFLAGS='-Zsanitizer=$* -Copt-level=1 -Cdebuginfo=line-tables-only $($*_RUSTFLAGS)' \
	    $(CARGO) build --release --locked $($*_CARGO_FLAGS) --target $(RUST_HOST) --target-dir target/$*
	@mkdir -p $(@D)
	ln -f target/$*/$(RUST_HOST)/release/libcellfold.a $@

# The runtime calls the first before it is ready, and the second has flags of its own.
UNSANITIZED := c-tests/context/allocator.c c-tests/cells/fast_math.c

define SANITIZED_PROGRAM
build/$(1)/%.c.o: %.c
	@mkdir -p $$(@D)
	$$(COMPILE_C) -O1 -fsanitize=$(1) -c $$< -o $$@

build/$(1)/c: $(patsubst %,build/$(1)/%.o,$(filter-out $(UNSANITIZED),$(wildcard c-tests/*/*.c))) \
    $(call objects,$(UNSANITIZED)) build/$(1)/sanitized.a
	$$(CC) $$^ $$(call sanitizer_runtime,$(2)) $$(WATCH_ALLOCATOR) $$(SYSTEM_LIBS) -o $$@
endef
$(eval $(call SANITIZED_PROGRAM,address,asan))
$(eval $(call SANITIZED_PROGRAM,thread,tsan))

sanitize-address: build/address/c
	CELLFOLD_TEST_QUICK=1 ASAN_OPTIONS=allocator_may_return_null=1 $< /host /cpu

sanitize-thread: build/thread/c
	CELLFOLD_TEST_QUICK=1 TSAN_OPTIONS=allocator_may_return_null=1:halt_on_error=1:die_after_fork=0 $< /host /cpu3

build/address/fuzzer: $(patsubst %,build/address/%.o,fuzz/calls.c c-tests/faults/session.c $(wildcard c-tests/faults/*_calls.c)) \
    build/address/sanitized.a
	$(CC) $^ $(call sanitizer_runtime,asan) \
	    "$$(clang -print-file-name=libclang_rt.fuzzer-$$(uname -m).a)" -lstdc++ $(SYSTEM_LIBS) -o $@

FUZZ_FLAGS ?= -max_total_time=300
fuzz: build/address/fuzzer
	@mkdir -p build/corpus
	ASAN_OPTIONS=allocator_may_return_null=1 $< $(FUZZ_FLAGS) -max_len=256 -len_control=0 -timeout=30 \
	    -malloc_limit_mb=1000000 -artifact_prefix=build/ build/corpus
