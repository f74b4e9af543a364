# AREAS narrows the demo or the benchmarks, and OPTIONS is passed on: make bench AREAS=migration OPTIONS='--scale 0.1'
.PHONY: test test-extended demo bench crds

test:
	cargo fmt --all --check
	cargo clippy --locked --all-targets -- -D warnings
	cargo test --locked -- --skip extended::

test-extended:
	cargo test --locked --tests -- extended::

demo:
	cargo run --locked --example demo -- $(AREAS) $(OPTIONS)

bench:
	cargo run --locked --release --example bench -- $(AREAS) $(OPTIONS)

crds:
	cargo run --locked --bin causey -- crds --dir crds
