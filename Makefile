# make            the archive, the shared library and the header
# make install    into PREFIX (/usr/local), under DESTDIR; LIBDIR=lib64 renames its lib
# make dist       a tarball of what install gives, which needs no Rust
# make demo       bin a system, check it and time it; POINTS=file.f32 WIDTH=1.5 takes your own
# make test       every test
# make memcheck   the C tests at their smallest sizes, under valgrind
# make sanitize-address, sanitize-thread, fuzz   the same under rustc's sanitizers; sequences of calls from libFuzzer
# make bench      ours beside each baseline; SUITE=cells chooses, and CASES=... narrows it
# make abi        after adding to the C API: records the additions, and declares them in Fortran
# make fetch-nvcc NVIDIA's compiler from its wheels, into .cuda
# NVCC=none builds for the CPU alone; CELLFOLD_CUDA_ARCHS="86 89" chooses the cards.

CARGO ?= cargo
CFLAGS ?= -O2 -g
FETCHED_NVCC := .cuda/nvidia/cu13/bin/nvcc
ifndef NVCC
NVCC := $(or $(shell command -v nvcc),$(abspath $(wildcard $(FETCHED_NVCC))),none)
endif
PREFIX ?= /usr/local
LIBDIR ?= lib
# Recipes take paths from the environment, where spaces and quotes stay text.
export NVCC PREFIX LIBDIR

ARCHIVE := build/lib/libcellfold.a
RAW_ARCHIVE := target/release/libcellfold.a
SYSTEM_LIBS := -lm -lpthread -ldl
WARNINGS := -Wall -Wextra -pedantic
INCLUDES := -Iinclude -Ic-tests -Ibenches
COMPILE_C = $(CC) -std=c99 -D_DEFAULT_SOURCE $(WARNINGS) $(CFLAGS) $(INCLUDES) -MMD -MP
COMPILE_CXX = $(CXX) -std=c++17 $(WARNINGS) $(CFLAGS) $(INCLUDES) -MMD -MP
# Our own CUDA programs run on the newest card that the library has machine code for, and through PTX on later ones.
PROGRAM_ARCH ?= $(lastword $(or $(CELLFOLD_CUDA_ARCHS),90))
CUDA_FLAGS = -std=c++17 -O3 --extended-lambda -arch=sm_$(PROGRAM_ARCH) $(INCLUDES)
# The wheels keep their libraries in lib, where nvcc does not look.
CUDA_LIBS = -L"$$(dirname "$$(command -v "$$NVCC")")/../lib" $(SYSTEM_LIBS)
with_nvcc = $(if $(filter none,$(NVCC)),,$(1))
programs = $(addprefix build/,$(basename $(wildcard $(1))))

.PHONY: all install dist abi demo test test-programs memcheck examples bench bench-programs fetch-nvcc clean FORCE
.DELETE_ON_ERROR:
.SUFFIXES:
.SECONDARY:

all: $(ARCHIVE) build/lib/libcellfold.so include/cellfold.h

# Cargo knows what is stale, and says where the build script put the header.
build/cargo.json: FORCE
	@mkdir -p build
	$(CARGO) build --release --locked --target-dir target --message-format=json-render-diagnostics > $@

$(RAW_ARCHIVE): build/cargo.json ;

include/cellfold.h: build/cargo.json
	@header="$$(sed -n 's/.*CELLFOLD_NVCC_MAJOR.*"out_dir":"\([^"]*\)".*/\1/p' $<)/cellfold.h"; \
	cmp -s "$$header" $@ || cp "$$header" $@

$(ARCHIVE): $(RAW_ARCHIVE) packaging/seal
	packaging/seal $< $(@D)

build/lib/libcellfold.so: $(ARCHIVE) ;

# Under sudo nothing is built: root has neither the user's cargo nor their nvcc.
install: $(if $(SUDO_USER),,all)
	packaging/install build/lib "$$PREFIX" "$$LIBDIR"

DIST = cellfold-$(shell packaging/version)-linux-$(shell uname -m)
dist: all
	$(RM) -r build/dist
	DESTDIR= packaging/install build/lib build/dist/$(DIST) lib
	tar -C build/dist --sort=name --owner=0 --group=0 --numeric-owner -czf build/$(DIST).tar.gz $(DIST)

abi: include/cellfold.h
	python3 -B packaging/abi write

build/%.c.o: %.c | include/cellfold.h
	@mkdir -p $(@D)
	$(COMPILE_C) $(EXTRA_FLAGS) -c $< -o $@

build/%.cpp.o: %.cpp | include/cellfold.h
	@mkdir -p $(@D)
	$(COMPILE_CXX) $(EXTRA_FLAGS) -c $< -o $@

build/%.cu.o: %.cu | include/cellfold.h
	@mkdir -p $(@D)
	"$$NVCC" $(CUDA_FLAGS) $(EXTRA_FLAGS) -MMD -MP -c $< -o $@

build/%: build/%.c.o $(ARCHIVE)
	$(CC) $^ $(EXTRA_LIBS) $(SYSTEM_LIBS) -o $@

build/%: build/%.cpp.o $(ARCHIVE)
	$(CXX) $^ $(EXTRA_LIBS) $(SYSTEM_LIBS) -o $@

build/%: build/%.cu.o $(ARCHIVE)
	"$$NVCC" $(CUDA_FLAGS) $^ $(EXTRA_LIBS) $(CUDA_LIBS) -o $@

# The tests are two programs: all the C files, and all the CUDA files with the support code.
objects = $(patsubst %,build/%.o,$(wildcard $(1)))
build/c-tests/c: $(call objects,c-tests/*/*.c) $(ARCHIVE)
	$(CC) $^ $(EXTRA_LIBS) $(SYSTEM_LIBS) -o $@

build/c-tests/cuda: $(call objects,c-tests/*/*.cu c-tests/support/*.c) $(ARCHIVE)
	"$$NVCC" $(CUDA_FLAGS) $^ $(CUDA_LIBS) -o $@

EXAMPLES := $(call programs,examples-c/*.c examples-c/*.cpp $(call with_nvcc,examples-c/*.cu))
examples: $(EXAMPLES)

demo: build/demo/demo
	@$< '$(POINTS)' '$(WIDTH)'

test-programs: all build/c-tests/c $(call with_nvcc,build/c-tests/cuda) examples build/demo/demo

test: test-programs
	@MAKEFLAGS= CARGO='$(CARGO)' bash c-tests/run

memcheck: build/c-tests/c
	CELLFOLD_TEST_QUICK=1 valgrind --quiet --error-exitcode=1 --exit-on-first-error=yes --fair-sched=yes --leak-check=full \
	    --show-leak-kinds=definite --errors-for-leak-kinds=definite $< /host /cpu3

# A suite is the programs benches/<suite>_*. CPU baselines get every optimization that this machine allows.
SUITE ?= *
BENCHES := $(call programs,$(addprefix benches/$(SUITE)_*,.c .cpp $(call with_nvcc,.cu)))
build/benches/%.c.o build/benches/%.cpp.o: CFLAGS = -O3 -march=native

bench-programs: $(BENCHES)

bench: $(BENCHES)
	@test -n "$^" || { echo "no suite is named $(SUITE)"; exit 1; }
	@for program in $^; do echo "== $$program"; $$program $(CASES) || exit; done

fetch-nvcc:
	python3 -m pip install --quiet --upgrade --target .cuda 'cuda-toolkit[nvcc,cccl,cudart,crt,nvvm]==13.0.2'

clean:
	$(RM) -r build target

# What one topic's tests or benchmarks need beyond these rules.
include $(wildcard c-tests/*/rules.mk benches/*.mk)
# The empty rule keeps make from searching, for half a minute, for ways to make these files.
DEPENDENCIES := $(shell find build -name '*.c.d' -o -name '*.cpp.d' -o -name '*.cu.d' 2>/dev/null)
$(DEPENDENCIES): ;
-include $(DEPENDENCIES)
