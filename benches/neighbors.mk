# VESIN is the folder of vesin's Python package, which holds its header and library.
VESIN ?= $(shell python3 -c 'import importlib.util as u; s = u.find_spec("vesin"); s and print(s.submodule_search_locations[0])')
HAS_VESIN = $(wildcard $(VESIN)/lib/libvesin.so)
build/benches/neighbors_cpu.cpp.o build/benches/neighbors_gpu.cu.o: \
    EXTRA_FLAGS = $(if $(HAS_VESIN),-DHAS_VESIN -isystem $(VESIN)/include)
build/benches/neighbors_cpu build/benches/neighbors_gpu: \
    EXTRA_LIBS = $(if $(HAS_VESIN),-L$(VESIN)/lib -lvesin -Xlinker -rpath=$(VESIN)/lib)
