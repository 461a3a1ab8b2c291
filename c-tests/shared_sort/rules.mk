# The header must work when copied alone, in the oldest dialect and with no warning; ptxas fails on any local memory.
build/c-tests/shared_sort/alone.o: include/cellfold/sort.cuh examples-c/warp_sort.cu
	@mkdir -p $(@D)/alone/cellfold
	cp $< $(@D)/alone/cellfold
	"$$NVCC" -std=c++11 -arch=sm_75 -Werror all-warnings -Xptxas --warn-on-local-memory-usage,--warn-on-spills \
	    -Xcompiler -Wall,-Wextra -I$(@D)/alone -c examples-c/warp_sort.cu -o $@

test-programs: $(call with_nvcc,build/c-tests/shared_sort/alone.o)
