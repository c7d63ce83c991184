"""The `qdc` package as a source sees it. `qdc.compose` is the package's own file, and the rest is for host code."""


def __getattr__(name: str):
    raise NotImplementedError(f"qdc does not support `qdc.{name}` while compiling: a source can use only `qdc.compose`")
