RADSORT := build/radsort/release/libradsort_baseline.a

$(RADSORT): $(wildcard benches/baselines/radsort/*)
	RUSTFLAGS="-C target-cpu=native" $(CARGO) build --release --locked --target-dir build/radsort \
	    --manifest-path benches/baselines/radsort/Cargo.toml

build/benches/sort_cpu: $(RADSORT)
