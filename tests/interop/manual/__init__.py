"""Holds README.md and docs/ against the built binary. `plan.py` says what becomes of each example."""
