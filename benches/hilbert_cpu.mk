# CGAL sorts on several threads only with TBB.
HAS_TBB = $(shell $(CXX) -E -x c++ -include tbb/version.h /dev/null >/dev/null 2>&1 && echo yes)
build/benches/baselines/cgal_sort.cpp.o: EXTRA_FLAGS = -DNDEBUG $(if $(HAS_TBB),-DCGAL_LINKED_WITH_TBB)
build/benches/hilbert_cpu: EXTRA_LIBS = $(if $(HAS_TBB),-ltbb)
build/benches/hilbert_cpu: build/benches/baselines/cgal_sort.cpp.o
