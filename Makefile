# Needs only the Python in .python-version. Each target sets up the environment that it runs in.
PYTHON ?= python$(shell cat .python-version)
OUT ?= demo
DEMO := .venv/bin/python
DEV := .venv-dev/bin/python

.PHONY: help demo test lint format docs clean

help:
	@echo "make demo      analyse Guo's mouse embryos, and save the figures and the h5ad in $(OUT)/"
	@echo "make demo DATA=file.h5ad TIME=column [OUT=folder]    the same for your own file"
	@echo "make test      run the tests (ARGS=... goes to pytest)"
	@echo "make lint      run ruff and mypy"
	@echo "make format    let ruff mend what it can"
	@echo "make docs      run the tutorials and build the manual in docs/_build/html"
	@echo "make clean     remove the environments and the built manual"

# Passed through the environment, names may hold spaces and quotes.
demo: export DEMO_DATA := $(value DATA)
demo: export DEMO_TIME := $(value TIME)
demo: export DEMO_OUT := $(value OUT)
demo: .venv/ready
	@$(DEMO) tutorials/demo.py --data="$$DEMO_DATA" --time="$$DEMO_TIME" --out="$$DEMO_OUT"

test: .venv-dev/ready
	$(DEV) -m pytest $(ARGS)

lint: .venv-dev/ready
	$(DEV) -m ruff check .
	$(DEV) -m ruff format --check .
	$(DEV) -m mypy src

format: .venv-dev/ready
	$(DEV) -m ruff check --fix-only .
	$(DEV) -m ruff format .

docs: .venv-dev/ready
	$(DEV) -m sphinx -W --keep-going docs docs/_build/html

clean:
	rm -rf .venv .venv-dev docs/_build docs/generated

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(DEMO) -m pip install --quiet --editable .
	@touch $@

.venv-dev/ready: pyproject.toml
	$(PYTHON) -m venv .venv-dev
	$(DEV) -m pip install --quiet "pip>=25.1"
	$(DEV) -m pip install --quiet --editable ".[dask,gpy,plotly]" --group test --group lint --group docs
	$(DEV) -m pip install --quiet --editable ".[fmm]" || echo "scikit-fmm needs a C++ compiler, so its tests will be skipped."
	@touch $@
