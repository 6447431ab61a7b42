# Every target sets up what it needs in $(VENV). ARGS is passed on, as in: make ablation ARGS="folds=1"
PYTHON ?= python3
VENV ?= .venv
ARGS ?=
RUN := $(VENV)/bin/python -m

.PHONY: run test lint ablation baselines paper figures bench

run: $(VENV)/installed
	$(RUN) tabbench model=finetune retrieval=10k $(ARGS)

test: $(VENV)/installed-test
	$(RUN) pytest $(ARGS)

lint: $(VENV)/installed-test
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy

ablation baselines: $(VENV)/installed
	$(RUN) tabbench -m experiment=$@ $(ARGS)

# The figures are drawn from whatever finished, and the sweep's failure is still reported.
paper: $(VENV)/installed
	$(RUN) tabbench -m experiment=paper $(ARGS); status=$$?; \
	$(RUN) tabbench.report $(filter output_dir=%,$(ARGS)) && exit $$status

figures: $(VENV)/installed
	$(RUN) tabbench.report $(ARGS)

bench: $(VENV)/installed-bench
	$(RUN) benchmarks $(ARGS)

$(VENV)/installed: pyproject.toml
	$(PYTHON) scripts/install.py $(VENV)
	@touch $@

$(VENV)/installed-test $(VENV)/installed-bench: $(VENV)/installed-%: pyproject.toml
	$(PYTHON) scripts/install.py $(VENV) $*
	@touch $@ $(VENV)/installed
