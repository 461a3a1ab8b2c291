# Each binding beside the C call. A language whose compiler is missing is left out.
ifeq ($(origin FC),default)
FC := gfortran
endif
RUSTC ?= rustc
BINDINGS := build/benches/bindings
DRIVER := $(BINDINGS)/driver.c.o

$(DRIVER): EXTRA_FLAGS = -fPIC
build/benches/bindings_cpp: $(DRIVER)

$(BINDINGS)/fortran: benches/bindings/fortran.f90 $(wildcard bindings/fortran/*.f90) $(DRIVER) $(ARCHIVE)
	$(FC) -O2 -J$(@D) bindings/fortran/cellfold.f90 $< $(DRIVER) $(ARCHIVE) $(SYSTEM_LIBS) -o $@

# The driver's calls go to the crate's own exports, so both sides run the same machine code.
$(BINDINGS)/rust: benches/bindings/rust.rs $(DRIVER) $(RAW_ARCHIVE)
	$(RUSTC) --edition 2024 -O --extern cellfold=target/release/libcellfold.rlib -L target/release/deps \
	    -C link-arg=$(DRIVER) -C link-arg=-lm -C link-arg=-lc $< -o $@

$(BINDINGS)/julia: $(DRIVER) build/lib/libcellfold.so
	$(CC) -shared $< -Lbuild/lib -lcellfold -lm -o $(@D)/libdriver.so
	printf '#!/bin/sh\nLD_LIBRARY_PATH=build/lib:$(@D) exec julia benches/bindings/julia.jl\n' > $@
	chmod +x $@

ifneq ($(filter * bindings,$(SUITE)),)
bench bench-programs: $(BINDINGS)/rust $(if $(shell command -v $(FC)),$(BINDINGS)/fortran) \
    $(if $(shell command -v julia),$(BINDINGS)/julia)
endif
