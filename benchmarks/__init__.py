"""Measurements of the installed command, on the tests' servers. Run each with `python -m benchmarks.NAME`."""
