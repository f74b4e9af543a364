# AREAS narrows the demo or the benchmarks, and OPTIONS is passed on: make bench AREAS=migration OPTIONS='--scale 0.1'
.PHONY: test test-extended demo bench crds manifests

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

# Writes all that is generated from the resources' types.
crds:
	cargo run --locked --bin causey -- crds --dir crds
	cp crds/*.yaml charts/causey/definitions/
	cargo run --locked --bin causey -- reference > docs/reference.md

manifests:
	helm template causey charts/causey --namespace causey-system --set crds.install=false > deploy/kustomize/operator.yaml
