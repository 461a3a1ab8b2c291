.PHONY: bench-wide
SURVEY := build/benches/wide/survey
bench-programs: $(SURVEY)

SURVEY_ON_GPU := $(or $(call with_nvcc,benches/wide/*.cu benches/baselines/sort_cub.cu),benches/wide/without_nvcc.cpp)
SURVEY_ON_CPU := $(filter-out %/without_nvcc.cpp,$(wildcard benches/wide/*.cpp)) benches/baselines/cgal_sort.cpp

$(SURVEY): $(call objects,$(SURVEY_ON_CPU) $(SURVEY_ON_GPU)) $(ARCHIVE) $(RADSORT)
	$(or $(call with_nvcc,"$$NVCC" $(CUDA_FLAGS)),$(CXX)) $^ $(if $(HAS_TBB),-ltbb) \
		$(or $(call with_nvcc,$(CUDA_LIBS)),$(SYSTEM_LIBS)) -o $@

# The survey calls from C. What the other languages add to a call follows, unless CASES narrows the survey.
bench-wide: $(SURVEY)
	@$< $(CASES)
	@$(if $(CASES),,$(MAKE) -s bench SUITE=bindings && $(MAKE) -s bench-python)
