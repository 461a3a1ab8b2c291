# Installs the package as a user does, from a git URL and with pip fetching what the build needs, and calls it.
. c-tests/package/support.bash
need python3
build_cheaply
snapshot "$scratch/repository"
cd "$scratch"
python3 -m pip download --quiet --retries 1 --no-deps hatchling || missing "pip and a package index"

python3 -m pip install --quiet --no-cache-dir --target site "git+file://$scratch/repository"
PYTHONPATH=site python3 -S -c '
import cellfold
found = cellfold.neighbors([[0, 0, 0], [9, 0, 0], [5, 5, 5]], 2, box=[10, 10, 10], periodic=True)
assert found.offsets.tolist() == [0, 1, 2, 2] and found.indices.tolist() == [1, 0], found
assert cellfold.cuda_version() == 0'
