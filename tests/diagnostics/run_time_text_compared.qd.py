__all__ = ["as_strings", "as_literals"]


def as_strings(a: int, b: int) -> bool:
    return str((a,)) == str((b,))


def as_literals(a: int, b: int) -> bool:
    return repr([a]) == repr([b])
