.PHONY: bench-wide
SURVEY := build/benches/wide/survey
bench-programs: $(SURVEY)

$(SURVEY): $(call objects,benches/wide/*.cpp benches/baselines/cgal_sort.cpp) $(ARCHIVE) $(RADSORT)
	$(CXX) $^ $(if $(HAS_TBB),-ltbb) $(SYSTEM_LIBS) -o $@

# The survey calls from C. What the other languages add to a call follows, unless CASES narrows the survey.
bench-wide: $(SURVEY)
	@$< $(CASES)
	@$(if $(CASES),,$(MAKE) -s bench SUITE=bindings && $(MAKE) -s bench-python)
