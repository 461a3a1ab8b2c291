# The crate works as a dependency of a project outside the checkout, unoptimized and with a debug build's checks.
# The profile is named release, since only one profile's builds share dependencies.
. c-tests/package/support.bash
mkdir -p "$scratch/a consumer/src"
cp examples/neighbors.rs "$scratch/a consumer/src/main.rs"
cp -r tests Cargo.lock "$scratch/a consumer"
cat >"$scratch/a consumer/Cargo.toml" <<END
[package]
name = "consumer"
edition = "2024"

[dependencies]
cellfold = { path = '''$PWD''' }

[profile.release.package.cellfold]
debug-assertions = true
overflow-checks = true
END
build_cheaply
export CARGO_TARGET_DIR="$PWD/build/consumer targets/cargo"
cd "$scratch/a consumer"
"${CARGO:-cargo}" run --release --quiet --offline | grep '1000 atoms have 6000 neighbors'
"${CARGO:-cargo}" test --release --quiet --offline
