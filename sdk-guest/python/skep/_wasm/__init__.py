"""The part of the SDK that runs only inside the component.

componentize-py imports `entry` at build time and keeps a snapshot of the interpreter, from which
every task starts. `tools/build.py` lays out the files that are there to import.
"""
