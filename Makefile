# Every target sets up what it needs in $(VENV). ARGS is passed on, as in: make ablation ARGS="folds=1"
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
VENV ?= .venv
ARGS ?=
RUN := $(VENV)/bin/python -m

.PHONY: run test lint ablation baselines paper figures bench

run: $(VENV)/installed
	$(RUN) tabbench model=finetune retrieval=10k $(ARGS)

# One thread a process: OpenMP's threads spin while they wait, which stalls small fits on a busy core.
test: $(VENV)/installed-test
	OMP_NUM_THREADS=1 $(RUN) pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile $(ARGS)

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
