"""Python's `copy`. A value that cannot change is its own copy."""

import _qdc

# `object` is the class of `None` and of functions.
_UNCHANGING = (object, bool, int, float, str, type(_qdc.scalar_type("i32")))


def copy(value):
    if hasattr(type(value), "__copy__"):
        return value.__copy__()
    return value.copy() if type(value) is set else _rebuilt(value, lambda part: part, {})


def deepcopy(value, memo: dict | None = None):
    # Lists cannot be keys, so what has been copied is searched by identity.
    copies = (memo := {} if memo is None else memo).setdefault("copies", [])
    for original, made in copies:
        if original is value:
            return made
    if hasattr(type(value), "__deepcopy__"):
        return value.__deepcopy__(memo)
    return _rebuilt(value, lambda part: deepcopy(part, memo), memo)


def _rebuilt(value, convert, memo: dict):
    cls = type(value)
    if cls is tuple:
        return tuple([convert(item) for item in value])
    if cls in _UNCHANGING or isinstance(value, type) or hasattr(cls, "__members__"):
        return value
    if cls not in (list, dict) and cls.__new__ is not object.__new__:
        raise NotImplementedError(f"qdc does not support copying an instance of `{cls.__name__}`")
    made = cls() if cls in (list, dict) else _qdc.allocate(cls)
    memo.get("copies", []).append((value, made))
    if cls is list:
        made.extend([convert(item) for item in value])
    else:
        source, target = (value, made) if cls is dict else (vars(value), vars(made))
        target.update({key: convert(item) for key, item in source.items()})
    return made
