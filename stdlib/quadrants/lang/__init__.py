"""Where Quadrants keeps its own workings. Of those, programs import only `simt`, and `impl` for the default types."""

from quadrants._refusals import refuse


def __getattr__(name: str):
    refuse("the run-time system's own interfaces", f"qd.lang.{name}")
