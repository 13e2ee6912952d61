# Rerun the benchmarks, one at a time and on an otherwise idle machine. They overwrite results/.
# `make bench` in the repository's root runs `all`; `make -C benchmarks deep` runs one.
PYTHON ?= python3
# The interpreter for Qulacs and qsim, which do not install beside qcsynth on Python 3.14.
SIMULATOR_PYTHON ?= python3.13
# The commit that first-call, regression and preparation-regression compare with.
BASELINE ?= 97feed3
# A directory of OpenQASM files from QASMBench. Without it, qasm-files is skipped.
QASM_DIRECTORY ?=
BQSKIT_MINUTES ?= 30
ENVIRONMENTS ?= .
# ARGS=--quick runs a few small cases, to test the scripts of the `engines` target.
ARGS ?=

PEERS := $(ENVIRONMENTS)/.venv-peers
SIMULATORS := $(ENVIRONMENTS)/.venv-simulators
QML := $(ENVIRONMENTS)/.venv-qml
MQT := $(ENVIRONMENTS)/.venv-mqt
WIDE := $(ENVIRONMENTS)/.venv-wide
RUN := PYTHONPATH=$(abspath ..) $(PEERS)/bin/python
ENGINE_TARGETS := deep first-call regression layered capability oracle interfaces qasm-files
PREPARATION_TARGETS := preparation preparation-regression preparation-interfaces stabilizer wide-states

.NOTPARALLEL:
.PHONY: all engines environments $(ENGINE_TARGETS) default-run $(PREPARATION_TARGETS)

all: engines default-run $(PREPARATION_TARGETS)
engines: $(ENGINE_TARGETS)
environments: $(PEERS)/.ready $(SIMULATORS)/.ready $(QML)/.ready $(MQT)/.ready $(WIDE)/.ready

layered interfaces preparation-interfaces: $(PEERS)/.ready
	$(RUN) $(subst -,_,$@).py $(ARGS)

first-call regression preparation-regression: $(PEERS)/.ready
	$(RUN) $(subst -,_,$@).py $(BASELINE) $(ARGS)

capability: $(PEERS)/.ready $(QML)/.ready
	$(RUN) capability.py $(QML)/bin/python $(ARGS)

deep oracle: $(PEERS)/.ready $(SIMULATORS)/.ready
	$(RUN) $@.py $(SIMULATORS)/bin/python $(ARGS)

qasm-files: $(PEERS)/.ready
	$(if $(QASM_DIRECTORY),$(RUN) qasm_files.py "$(QASM_DIRECTORY)" $(ARGS),@echo "Set QASM_DIRECTORY to run qasm_files.py")

default-run: $(PEERS)/.ready
	$(RUN) default_run.py

# These scripts resume from their results, so those are removed first.
preparation: $(PEERS)/.ready
	rm -f results/preparation.json results/preparation_bqskit.json
	$(RUN) preparation.py
	$(RUN) preparation_bqskit.py $(BQSKIT_MINUTES)

stabilizer: $(PEERS)/.ready $(MQT)/.ready
	rm -f results/stabilizer_qiskit.json results/stabilizer_mqt.json
	$(RUN) stabilizer.py --restart
	$(RUN) stabilizer_peers.py qiskit
	PYTHONPATH=$(abspath ..) $(MQT)/bin/python stabilizer_peers.py mqt

wide-states: $(WIDE)/.ready
	rm -f results/wide_states.json
	PYTHONPATH=$(abspath ..) $(WIDE)/bin/python wide_states.py

# mps-to-circuit declares an older Python and Qiskit than it needs.
$(WIDE)/.ready: ../pyproject.toml
	$(PYTHON) -m venv $(WIDE)
	$(WIDE)/bin/pip install -q -e .. qiskit-aer qclib==0.1.15 'qiskit-addon-aqc-tensor[quimb-jax]==0.3.1'
	$(WIDE)/bin/pip install -q --no-deps --ignore-requires-python mps-to-circuit==0.1.2
	touch $@

$(MQT)/.ready: ../pyproject.toml
	$(PYTHON) -m venv $(MQT)
	$(MQT)/bin/pip install -q -e .. mqt.qecc==2.0.0
	touch $@

$(PEERS)/.ready: ../requirements.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install -q -c ../requirements.txt -e .. qiskit-aer bqskit psutil
	touch $@

$(SIMULATORS)/.ready:
	$(SIMULATOR_PYTHON) -m venv $(SIMULATORS) || { echo "Set SIMULATOR_PYTHON to Python 3.13" >&2; exit 2; }
	$(SIMULATORS)/bin/pip install -q --only-binary qulacs,qsimcirq qulacs qsimcirq
	touch $@

# qml-essentials brings JAX, and needs other versions of libraries than qcsynth has.
$(QML)/.ready:
	$(PYTHON) -m venv $(QML)
	$(QML)/bin/pip install -q qml-essentials
	touch $@
