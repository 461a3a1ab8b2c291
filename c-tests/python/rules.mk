# The Python package's tools go into build/python, where the scripts and the targets below find them.
PYTHON_WITH_TOOLS = PYTHONPATH=bindings/python:build/python python3
.PHONY: fetch-python-tools python-package

fetch-python-tools:
	python3 -m pip install --quiet --upgrade --target build/python \
	    'ruff==0.14.*' 'mypy==2.*' numpy pytest ase pandas hatchling pycparser

# Makes bindings/python importable where it lies.
python-package: all
	$(PYTHON_WITH_TOOLS) bindings/python/generate.py
