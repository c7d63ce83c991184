"""`python -m qdc.record -o DIR SCRIPT` runs a script under Quadrants, and records it for `qdc replay`."""
