# One package alone gets other features, and so does the benchmark's. Either would compile wasmtime again.
CRATES := --workspace --exclude tenon-bench
TARGET := $(or $(CARGO_TARGET_DIR),target)
TENON := $(TARGET)/debug/tenon
KOPF := kopf==1.45.2
# The scripts in tools/ import the local cluster.
PYTHON := PYTHONPATH=$(CURDIR)/tools/cluster python3
BUILD_PUPPET := cargo build --locked --package puppet --target wasm32-wasip2 --profile plugin
BUILD_FOR_BENCH := cargo build --locked --release --package tenon --package tenon-bench && $(TARGET)/release/tenon precompile

.PHONY: build debug demo test test-fast test-tools soak generate bench bench-http bench-namespaces bench-rollouts bench-testing bench-dev \
	bench-languages bench-large link-order lint lint-go lint-typescript static image debug-image test-image test-node test-upgrade packages dist

# target/release/tenon and target/plugins/NAME.wasm
build:
	cargo build --locked --release --package tenon
	$(TARGET)/release/tenon precompile

debug:
	cargo build --locked $(CRATES)

demo: debug
	$(PYTHON) tools/demo/demo.py $(TENON)

# Most end-to-end tests wait rather than work, so more run at once than there are cores. ONLY=text picks by name.
test: test-tools
	RUST_TEST_THREADS=$${RUST_TEST_THREADS:-4} cargo test --locked $(CRATES) --no-fail-fast -- $(ONLY)

# Every test that needs no cluster: all test programs but e2e, the doc tests, and these of the end-to-end tests.
TEST_FILES := $(wildcard $(foreach crates,host plugins examples,$(crates)/*/tests/*.rs $(crates)/*/tests/*/main.rs))
TEST_PROGRAMS := $(filter-out e2e,$(sort $(notdir $(basename $(TEST_FILES:/main.rs=)))))
NO_CLUSTER := scaffold:: cases:: authoring::each_check_of_tenon_test authoring::a_failing_or_malformed_case \
	released::nobody_has_edited released::the_cases_of_release \
	chart::the_generated_files chart::each_plugins_role chart::mistaken_values chart::with_no_lookup
test-fast: test-tools
	cargo test --locked $(CRATES) --no-fail-fast --lib --bins $(addprefix --test ,$(TEST_PROGRAMS))
	cargo test --locked $(CRATES) --doc
	cargo test --locked $(CRATES) --test e2e -- $(NO_CLUSTER)

test-tools:
	python3 -m unittest discover --quiet --start-directory tools

# Seeded tests side by side. ONLY=soak picks those of swaps and faults, and ONLY=ownership the one of random plans.
# `make test` runs half a minute of each. With `--test e2e` alone, cargo would not rebuild the host.
SOAK_SECONDS ?= 600
SEED ?= $(shell date +%s)
soak:
	RUST_TEST_THREADS=4 TENON_SOAK_SECONDS=$(SOAK_SECONDS) TENON_SOAK_SEED=$(SEED) \
		cargo test --locked $(CRATES) --tests -- --nocapture $(addsuffix ::,$(or $(ONLY),soak ownership))

# Upgrades a real cluster from release 0.1.0. TENON_OLD_BINARY may name a `tenon` that was built from that commit.
OLD_COMMIT := c5fb0657dd5243537226bca9a92f575b5d309e45
OLD := $(abspath $(TARGET))/released-0.1.0
TENON_OLD_BINARY ?= $(OLD)/tenon
test-upgrade: $(OLD)/source $(TENON_OLD_BINARY)
	TENON_OLD_SOURCE=$(OLD)/source TENON_OLD_BINARY=$(abspath $(TENON_OLD_BINARY)) \
		cargo test --locked $(CRATES) --tests -- --ignored --nocapture released::upgrade::

$(OLD)/source:
	@git cat-file -e $(OLD_COMMIT) || { echo "Release 0.1.0 is not in this clone's history: run git fetch --unshallow" >&2; exit 1; }
	rm -rf $@.part && mkdir -p $@.part
	git archive --output $@.tar $(OLD_COMMIT) && tar -xf $@.tar -C $@.part && rm $@.tar
	mv $@.part $@

# A copy of today's builds saves compiling the dependencies again. The old sources are touched after the copy, since
# cargo would otherwise take today's crates for theirs. Only the binary is kept.
$(OLD)/tenon: | $(OLD)/source debug
	rm -rf $(OLD)/target && mkdir -p $(OLD)/target/debug
	cp -a $(addprefix $(TARGET)/debug/,.fingerprint build deps) $(OLD)/target/debug
	cp -a $(TARGET)/plugin $(TARGET)/wasm32-wasip2 $(OLD)/target
	find $(OLD)/source -type f -exec touch {} +
	cd $(OLD)/source && CARGO_TARGET_DIR=$(OLD)/target cargo build --locked $(CRATES)
	mv $(OLD)/target/debug/tenon $@ && rm -rf $(OLD)/target

generate: debug
	$(TENON) crd > $(TARGET)/crd.yaml && mv $(TARGET)/crd.yaml crds/tenon.dev_plugins.yaml
	$(TENON) reference > docs/commands.md
	$(PYTHON) tools/generate.py

# About half an hour, on a machine that does nothing else.
bench: $(TARGET)/kopf/bin/kopf
	$(BUILD_FOR_BENCH)
	$(BUILD_PUPPET)
	$(PYTHON) tools/bench/bench.py $(TARGET)/release --kopf $< $(BENCH_FLAGS)

# About twenty minutes.
bench-http:
	$(BUILD_FOR_BENCH)
	$(BUILD_PUPPET) --package vault
	$(PYTHON) tools/bench/outside.py $(TARGET)/release $(BENCH_FLAGS)

# About twelve minutes. The control plane needs several gigabytes of memory for it.
bench-large:
	$(BUILD_FOR_BENCH)
	$(PYTHON) tools/bench/large.py $(TARGET)/release $(BENCH_FLAGS)

# About three minutes.
bench-namespaces:
	$(BUILD_FOR_BENCH)
	$(BUILD_PUPPET)
	$(PYTHON) tools/bench/scoped.py $(TARGET)/release $(BENCH_FLAGS)

# About ten minutes.
bench-rollouts:
	$(BUILD_FOR_BENCH)
	$(BUILD_PUPPET)
	$(PYTHON) tools/bench/rollouts.py $(TARGET)/release $(BENCH_FLAGS)

# About eight minutes. Both binaries are debug builds, like the one that runs a bundled plugin's cases in `make test`.
bench-testing: debug $(OLD)/source $(TENON_OLD_BINARY)
	python3 tools/bench/testing.py $(TENON) $(TENON_OLD_BINARY) --source $(OLD)/source \
		--module $(TARGET)/plugins/auth-module.wasm

# About a minute.
bench-dev: build
	env -u CARGO_TARGET_DIR $(PYTHON) tools/bench/dev.py $(TARGET)/release/tenon

# About three minutes.
bench-languages:
	$(BUILD_FOR_BENCH)
	env -u CARGO_TARGET_DIR $(call path_with,go nodejs) $(PYTHON) tools/bench/languages.py $(TARGET)/release $(BENCH_FLAGS)

# Lists again which functions the linker keeps together. Run it on x86-64 Linux before a release. It links
# anew, since the last map may be that of another build. About three minutes.
link-order:
	touch host/cli/src/main.rs
	$(BUILD_FOR_BENCH)
	$(BUILD_PUPPET) --package vault
	$(PYTHON) tools/bench/link_order.py $(TARGET)/release

$(TARGET)/kopf/bin/kopf:
	python3 -m venv $(TARGET)/kopf
	$(TARGET)/kopf/bin/pip install --quiet $(KOPF)

lint: lint-go lint-typescript $(TARGET)/lint/bin/mypy
	python3 tools/check_imports.py
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- --deny warnings
	$(TARGET)/lint/bin/ruff check
	$(TARGET)/lint/bin/ruff format --check
	$(TARGET)/lint/bin/mypy
	MYPYPATH=sdks/python $(TARGET)/lint/bin/mypy sdks/conformance/python/app.py

# The folders of the programs of some tool sets, as a PATH. A set is installed on first use.
path_with = PATH="$$(python3 tools/cluster/tools.py $(1) | tr '\n' :)$$PATH"

# The second vet sees the files that only a module has. The tests vet the template, which needs `tenon new` first.
lint-go:
	export $(call path_with,go); unformatted=$$(gofmt -l sdks examples host/cli/templates) || exit; \
	[ -z "$$unformatted" ] || { echo "Run gofmt -w on: $$unformatted"; exit 1; }; \
	for module in sdks/go sdks/conformance/go examples/vault/go; do \
		go -C $$module vet ./... && GOOS=wasip1 GOARCH=wasm go -C $$module vet ./... || exit; done

lint-typescript:
	export $(call path_with,nodejs); npm --prefix tools/typescript ci --ignore-scripts --no-audit --no-fund && \
	PATH=$(CURDIR)/tools/typescript/node_modules/.bin:$$PATH && biome ci --error-on-warnings && \
	tsc --project tools/typescript && tsc --project tools/typescript/tsconfig.sandbox.json

$(TARGET)/lint/bin/mypy:
	python3 -m venv $(TARGET)/lint
	$(TARGET)/lint/bin/pip install --quiet ruff==0.17.8 mypy==2.5.0 $(KOPF)

VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
IMAGE ?= localhost/tenon:$(VERSION)
# A docker client with no engine behind it does not count.
BUILDER ?= $(shell for one in docker podman buildah; do $$one info >/dev/null 2>&1 && echo $$one && break; done)
CA_ROOTS ?= $(firstword $(wildcard /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt))
# release or debug
PROFILE ?= release
STATIC := $(TARGET)/static/$(PROFILE)

# Cargo does not notice a wrapper, so one touch makes it link now, and the other makes the next build link as usual.
static:
	touch host/cli/src/main.rs
	RUSTC_WRAPPER=$(CURDIR)/tools/static-rustc $(MAKE) $(if $(filter debug,$(PROFILE)),debug,build)
	install -D $(TARGET)/$(PROFILE)/tenon $(STATIC)/tenon
	$(STATIC)/tenon precompile
	touch host/cli/src/main.rs

image: static
	install -m 644 $(or $(CA_ROOTS),$(error Set CA_ROOTS to a PEM file of CA roots)) $(STATIC)/ca-certificates.crt
	$(or $(BUILDER),$(error Install docker or podman or buildah)) build --file deploy/Dockerfile --tag $(IMAGE) $(STATIC)

# These three need root and buildah. `make test-image test-node` builds the image once, and `make -o debug-image` uses
# the last one again.
DEBUG_IMAGE := $(TARGET)/static/debug/image.tar
debug-image:
	$(PYTHON) tools/build_image.py localhost/tenon:$(VERSION) $(DEBUG_IMAGE)

test-image: debug-image
	$(PYTHON) tools/check_image.py $(DEBUG_IMAGE)

# ONLY=text picks by name. TENON_KUBERNETES and TENON_HELM choose other versions, here and for `make test`.
test-node: debug-image
	$(BUILD_PUPPET)
	$(PYTHON) tools/node_tests/run.py $(DEBUG_IMAGE) $(TARGET)/wasm32-wasip2/plugin/puppet.wasm $(ONLY)

# Packages the bundled plugins' modules, which any build of `tenon` leaves behind. `make dist` runs this.
BUNDLED := $(patsubst plugins/%/plugin.yaml,%,$(wildcard plugins/*/plugin.yaml))
PACKAGER ?= $(STATIC)/tenon
MODULES ?= $(TARGET)/plugins
DIST ?= $(TARGET)/dist
packages:
	for name in $(BUNDLED); do \
		$(PACKAGER) build plugins/$$name --module $(MODULES)/$$name.wasm --out $(DIST)/$$name-$(VERSION).wasm || exit; done

# target/dist/
dist: static
	$(MAKE) packages
	tar -czf $(TARGET)/dist/tenon-$(VERSION)-linux-$$(uname -m).tar.gz --owner=0 --group=0 LICENSE README.md -C $(STATIC) tenon
	$$(python3 tools/cluster/tools.py helm)/helm package deploy/chart --destination $(TARGET)/dist
	cd $(TARGET)/dist && sha256sum tenon-$(VERSION)-linux-*.tar.gz tenon-$(VERSION).tgz *-$(VERSION).wasm > SHA256SUMS
