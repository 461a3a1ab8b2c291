.PHONY: bench-python
bench-python: python-package
	$(PYTHON_WITH_TOOLS) benches/python_calls.py $(CASES)
