VERSION := $(shell cat .python-version)
PYTHON ?= python$(VERSION)
BIN := .venv/bin
UV ?= uv
PLATFORMS := aarch64-apple-darwin x86_64-pc-windows-msvc x86_64-manylinux_2_28 aarch64-manylinux_2_28

.PHONY: demo test lint test-lowest platforms

demo: .venv/installed
	$(BIN)/splatdepth demo

test: .venv/installed
	$(BIN)/python -m pytest

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The tests, on the oldest release of each dependency that we claim.
test-lowest:
	rm -rf build/lowest
	$(UV) venv --python $(VERSION) build/lowest
	$(UV) pip compile pyproject.toml --python build/lowest --resolution lowest-direct \
		--only-binary :all: --quiet --output-file build/lowest/versions.txt
	$(UV) pip install --python build/lowest --constraints build/lowest/versions.txt --editable '.[dev]'
	build/lowest/bin/python -m pytest

# Whether each platform can install from wheels alone.
platforms:
	for platform in $(PLATFORMS); do \
		$(UV) pip compile pyproject.toml --python-platform $$platform --python-version $(VERSION) \
			--only-binary :all: --quiet > /dev/null || exit 1; \
	done

# Without --prefer-binary, pip would compile a release that has dropped an older system's wheels.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --prefer-binary --editable '.[dev]'
	touch $@
