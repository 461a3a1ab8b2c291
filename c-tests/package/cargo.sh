# The crate works as a dependency of a project outside the checkout, in a debug build.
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

[profile.dev]
debug = false
incremental = false

# As in a release build, so that the other tests need not compile the build script's dependencies again.
[profile.dev.build-override]
debug-assertions = false
overflow-checks = false
END
build_cheaply
export CARGO_TARGET_DIR="$PWD/build/consumer targets/cargo"
cd "$scratch/a consumer"
"${CARGO:-cargo}" run --quiet --offline | grep '1000 atoms have 6000 neighbors'
"${CARGO:-cargo}" test --quiet --offline
