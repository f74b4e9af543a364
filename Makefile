# AREAS narrows the demo or the benchmarks, and OPTIONS is passed on: make bench AREAS=migration OPTIONS='--scale 0.1'
.PHONY: test test-extended demo bench soak crds manifests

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

# Runs each of TARGETS for SECONDS. The corpus, and any input that fails, stay in target/fuzz.
TARGETS = batches store_keys offset_metadata requests sql records
SECONDS = 600
.PHONY: fuzz
fuzz:
	RUSTC_WORKSPACE_WRAPPER=$(CURDIR)/fuzz/instrument cargo build --locked --example fuzz --features libfuzzer-sys/link_libfuzzer
	for target in $(TARGETS); do \
		mkdir -p target/fuzz/$$target && FUZZ_TARGET=$$target target/debug/examples/fuzz target/fuzz/$$target \
			-max_total_time=$(SECONDS) -max_len=512 -len_control=0 -timeout=60 -artifact_prefix=target/fuzz/$$target- || exit; \
	done

soak:
	cargo run --locked --example soak -- $(OPTIONS)

# Writes all that is generated from the resources' types.
crds:
	cargo run --locked --bin causey -- crds --dir crds
	cargo run --locked --bin causey -- crds > charts/causey/definitions/crds.yaml
	cargo run --locked --bin causey -- reference > docs/reference.md

manifests:
	helm template causey charts/causey --namespace causey-system --set crds.install=false > deploy/kustomize/operator.yaml
