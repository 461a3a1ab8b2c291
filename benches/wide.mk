.PHONY: bench-wide
bench-programs: build/benches/wide/survey

bench-wide: build/benches/wide/survey
	@$< $(CASES)
