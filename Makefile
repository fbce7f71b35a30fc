# Every target does its own set-up, under build/. It needs Rust, make and Python 3.11 or later.

# An environment is named ANSIBLE-PYTHON, with -bare added if it has no Mitogen, or -old if it has the oldest.
OLDEST := 2.16-3.11
NEWEST := 2.22-3.14
MATRIX := 2.16-3.12-bare 2.17-3.11 2.18-3.12 2.19-3.11 2.19-3.13-bare 2.20-3.14 2.21-3.12 2.22-3.13 2.22-3.14-bare \
	2.16-3.11-old 2.20-3.12-old
OLDEST_MITOGEN := 0.3.36
mitogen_for = $(if $(findstring bare,$(1)),,'mitogen$(if $(findstring old,$(1)),==$(OLDEST_MITOGEN),<0.4)')
# For the targets that use one environment, as in: make bench ENV=2.16-3.11
ENV ?= $(NEWEST)
BENCH ?= cpu wait data queue
LAST_RELEASE := a6a28dd

TOOLS := build/tools/bin
PYTHON := build/env/$(ENV)/bin/python
PYTEST := -m pytest -n 2 -q -rfEs
PIP := -m pip install --quiet --disable-pip-version-check
SOURCES := Cargo.toml Cargo.lock pyproject.toml $(shell find src python -type f -not -name '*.pyc' -not -name '*.so')
ready = build/env/$(1)/installed
# The value of a variable, for a loop that would otherwise pass by running nothing.
nonempty = $(or $(strip $($(1))),$(error $(1) is empty, so nothing would run))

.PHONY: demo test lint test-rust test-matrix test-generated test-chaos test-soak test-long test-upstream \
	test-audit test-containers test-ecosystem test-packaging fingerprints fuzz bench bench-agent wheel system clean
.SECONDARY:

demo: build/env/demo/installed
	build/env/demo/bin/python -m benches.demo

test: lint test-rust system $(call ready,$(NEWEST)) $(call ready,$(OLDEST))
	DIFFERENTIAL_MODELS=pool build/env/$(NEWEST)/bin/python $(PYTEST) --suite quick
	DIFFERENTIAL_MODELS=pool,threading build/env/$(OLDEST)/bin/python $(PYTEST) --suite quick $(PER_RELEASE)
	_MYELIN_AUDIT=1 DIFFERENTIAL_MODELS=pool,threading DIFFERENTIAL_SEEDS=3-4 build/env/$(NEWEST)/bin/python $(PYTEST) $(AUDIT_SAMPLE)
	$(if $(filter 0,$(shell id -u)),build/env/$(NEWEST)/bin/python -m tests.upstream --model pool $(UPSTREAM_SAMPLE),\
		@echo "Upstream's targets need root, and were left out.")

# The tests whose outcome depends most on the release of ansible-core. test-long runs the others on the oldest.
PER_RELEASE := tests/cases tests/differential/test_generated.py tests/ansible/speed/test_values.py \
	tests/ansible/speed/test_layers.py tests/loops/test_results.py tests/transport tests/patching
AUDIT_SAMPLE := tests/differential/test_generated.py
UPSTREAM_SAMPLE := loop_control lookup_vars

lint: $(TOOLS)/ruff
	cargo fmt --check
	cargo fmt --check --manifest-path fuzz/Cargo.toml
	PYO3_PYTHON=$(CURDIR)/$(TOOLS)/python cargo clippy --locked --all-targets --features python
	$(TOOLS)/ruff check
	$(TOOLS)/ruff format --check
	$(TOOLS)/mypy

test-rust:
	cargo test --locked --no-run
	timeout 300 cargo test --locked

# The tests that depend most on the release. For all of them:
# make test-matrix MATRIX_TESTS=tests MATRIX_MODELS=pool,forking,threading
MATRIX_MODELS ?= pool,threading
MATRIX_TESTS ?= tests/ansible/speed tests/transport tests/differential tests/reliability/test_worker_deaths.py

test-matrix: system $(foreach env,$(MATRIX),$(call ready,$(env)))
	failed=; for env in $(call nonempty,MATRIX); do echo "== $$env"; \
		DIFFERENTIAL_MODELS=$(MATRIX_MODELS) build/env/$$env/bin/python $(PYTEST) $(MATRIX_TESTS) || failed="$$failed $$env"; \
	done; test -z "$$failed" || { echo "Failed:$$failed"; exit 1; }

test-generated: system $(call ready,$(ENV))
	$(PYTHON) $(PYTEST) --suite generated

# The comparisons, generated playbooks, cases and chaos, while Myelin checks that each job is as in a fresh fork.
# The audit's own tests come first, since an audit that is not working finds nothing.
AUDIT_MODELS ?= pool,threading
AUDIT_TESTS ?= tests/differential tests/cases tests/reliability/test_chaos.py \
	-k 'not (test_network or (switch_constantly and 48) or (test_case and (forking or -stock)))'

test-audit: system $(call ready,$(ENV))
	$(PYTHON) $(PYTEST) --suite audit
	_MYELIN_AUDIT=1 DIFFERENTIAL_MODELS=$(AUDIT_MODELS) $(PYTHON) $(PYTEST) --suite all --timeout 600 $(AUDIT_TESTS)

test-chaos: system $(call ready,$(ENV))
	$(PYTHON) $(PYTEST) --suite chaos

test-soak: $(call ready,$(ENV))
	$(PYTHON) -m pytest -s --suite soak

# Every long test that has no other target, and the quick comparisons under every model.
test-long: system $(call ready,$(NEWEST)) $(call ready,$(OLDEST))
	build/env/$(NEWEST)/bin/python $(PYTEST) --suite long
	build/env/$(OLDEST)/bin/python $(PYTEST) --suite long
	build/env/$(OLDEST)/bin/python $(PYTEST) --suite quick $(addprefix --ignore ,$(PER_RELEASE))
	DIFFERENTIAL_MODELS=forking,threading build/env/$(NEWEST)/bin/python $(PYTEST) tests/differential
	DIFFERENTIAL_MODELS=forking build/env/$(OLDEST)/bin/python $(PYTEST) tests/differential/test_generated.py

# TARGETS takes names and options, as in: make test-upstream TARGETS='--resume --audit'
# With none, the controller's targets run, and then those of modules and actions by Mitogen's transport.
test-upstream: system $(call ready,$(ENV))
	@scripts/system-packages setfacl:acl $(if $(shell locale -a | grep -i en_US.utf),,en_US.UTF-8:locales-all)
	$(PYTHON) -m tests.upstream $(TARGETS)
	$(if $(TARGETS),,$(PYTHON) -m tests.upstream --modules --transport mitogen --ssh --model pool)

# As root. The connection plugins are those of the `ansible` package.
test-containers: $(call ready,$(ENV))
	@scripts/system-packages dockerd:docker.io podman:podman runc:runc
	$(PYTHON) $(PIP) --upgrade --no-deps --target build/collections 'ansible==13.*'
	$(PYTHON) $(PYTEST) --suite containers

# These tools go in an environment of their own, since some of them add plugins to pytest and to Ansible.
test-ecosystem: system $(call ready,$(NEWEST)-tools)
	build/env/$(NEWEST)-tools/bin/python $(PIP) -r tests/ecosystem/requirements.txt
	build/env/$(NEWEST)-tools/bin/python -m pytest -q --suite ecosystem

test-packaging: wheel $(call ready,$(NEWEST)-tools)
	build/env/$(NEWEST)-tools/bin/python $(PIP) uv pipx maturin
	build/env/$(NEWEST)-tools/bin/python -m pytest -q --suite packaging

# Shows what has changed in the functions that patches rely on. ACCEPT=1 records those bodies as read.
fingerprints: $(call ready,$(NEWEST))
	$(PYTHON) scripts/fingerprints.py $(if $(ACCEPT),--accept)

# The parsers are safe Rust, and a sanitizer would need a nightly toolchain.
FUZZ_SECONDS ?= 60
fuzz: build/fuzz/bin/cargo-fuzz
	targets=$$($< list) && test -n "$$targets" || exit 1; \
	for target in $$targets; do $< run --sanitizer none $$target -- -max_total_time=$(FUZZ_SECONDS) || exit 1; done

bench-agent: $(call ready,$(ENV))
	$(PYTHON) -m benches.agent

bench: system $(call ready,$(ENV)) $(if $(filter release all,$(BENCH)),build/release/unpacked)
	$(PYTHON) $(PIP) faster-fifo
	$(PYTHON) -m benches $(call nonempty,BENCH) --chart build/bench.svg

# For glibc 2.17 and later. The tests use build/wheel, which needs no zig.
wheel: build/dist/checked

system:
	@scripts/system-packages

clean:
	rm -rf build target

$(TOOLS)/ruff:
	python3 -m venv build/tools
	$(TOOLS)/python $(PIP) 'maturin>=1.9.4,<2' mypy ruff jinja2

build/fuzz/bin/cargo-fuzz:
	cargo install --locked --root build/fuzz cargo-fuzz

build/wheel/built: $(SOURCES) | $(TOOLS)/ruff
	rm -rf build/wheel
	$(TOOLS)/maturin build --release --locked --out build/wheel --interpreter $(TOOLS)/python
	touch $@

build/zig/installed:
	python3 -m venv $(@D)
	$(@D)/bin/python $(PIP) 'maturin[zig]>=1.9.4,<2' auditwheel
	touch $@

build/dist/checked: $(SOURCES) README.md | build/zig/installed
	rm -rf $(@D)
	PATH="$(CURDIR)/build/zig/bin:$$PATH" maturin build --release --locked --zig --compatibility manylinux2014 \
		--target-dir build/zig/target --out $(@D)
	build/zig/bin/auditwheel show $(@D)/*.whl | grep -E '"manylinux_2_(5|12|17)_'
	touch $@

build/release/unpacked: | $(TOOLS)/ruff
	rm -rf $(@D) && mkdir -p $(@D)/source
	git archive $(LAST_RELEASE) | tar -x -C $(@D)/source
	cd $(@D)/source && $(CURDIR)/$(TOOLS)/maturin build --release --locked --out .. --interpreter $(CURDIR)/$(TOOLS)/python
	$(TOOLS)/python $(PIP) --no-deps --target $(@D)/site $(@D)/*.whl
	touch $@

build/env/demo/created:
	python3 -m venv $(@D)
	$(@D)/bin/python $(PIP) 'ansible-core<2.23' psutil
	touch $@

build/env/%/created:
	python=$$(scripts/find-python $(word 2,$(subst -, ,$*))) && "$$python" -m venv $(@D)
	$(@D)/bin/python $(PIP) 'ansible-core==$(word 1,$(subst -, ,$*)).*' $(call mitogen_for,$*) \
		pexpect psutil pytest pytest-timeout pytest-xdist
	touch $@

build/env/%/installed: build/env/%/created build/wheel/built
	$(@D)/bin/python $(PIP) --force-reinstall --no-deps build/wheel/*.whl
	touch $@
