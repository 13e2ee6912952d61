"""Defaults that the command line shows without importing the rest of the package."""

MODEL = "local:HuggingFaceTB/SmolLM2-360M-Instruct"
BUDGET = 45
JOURNALS = "qcsynth-runs"
SUCCESS = 0.8  # the paper's threshold
