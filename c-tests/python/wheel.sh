# Builds a wheel, installs it outside the checkout, and runs the Python tests on that copy. It needs no network.
. c-tests/support/script.bash
need python3
root=$PWD
export PYTHONPATH=$root/build/python PYTHONDONTWRITEBYTECODE=1
for module in pip numpy pytest ase pandas hatchling pycparser; do
    python3 -c "import $module" || missing "Python's $module (make fetch-python-tools)"
done

python3 -m pip wheel --quiet --no-index --no-deps --no-build-isolation --wheel-dir "$scratch" .
cd "$scratch"
python3 -m pip install --quiet --no-index --no-deps --target "my site" cellfold-*-py3-none-linux_*.whl
export PYTHONPATH="$scratch/my site:$PYTHONPATH"
[[ $(python3 -c 'import cellfold; print(cellfold.__file__)') == */"my site"/* ]] || fail "another cellfold was imported"
# CuPy and PyTorch are large, so their tests run only where they are installed.
python3 -m pytest --quiet "$root/bindings/python/tests"
