"""Python's `functools`."""

import _qdc


class partial:
    def __init__(self, function, /, *arguments, **keywords) -> None:
        self.func, self.args, self.keywords = function, arguments, keywords

    def __call__(self, /, *arguments, **keywords):
        return self.func(*self.args, *arguments, **{**self.keywords, **keywords})


def reduce(function, items, *initial):
    total, *rest = (*initial, *items)
    for item in rest:
        total = function(total, item)
    return total


def update_wrapper(wrapper, wrapped):
    vars(wrapper).update(vars(wrapped))
    wrapper.__name__, wrapper.__wrapped__ = wrapped.__name__, wrapped
    return wrapper


def wraps(wrapped):
    return lambda wrapper: update_wrapper(wrapper, wrapped)


def cache(function):
    return lru_cache(None)(function)


def lru_cache(maxsize=128, typed: bool = False):
    """Nothing is ever evicted, so a cache that would overflow is refused."""
    if callable(maxsize):
        return lru_cache()(maxsize)

    def decorate(function):
        results = {}

        def cached(*arguments, **keywords):
            values = (*arguments, *keywords.values())
            # CPython keeps a lone `int` apart from an equal `float`.
            kinds = [type(value) for value in values] if typed else [len(values) == 1 and type(values[0]) is int]
            key = (values, tuple(keywords), tuple(kinds))
            if key not in results:
                if maxsize is not None and len(results) >= maxsize:
                    raise NotImplementedError("qdc does not support eviction from a cache", "use `functools.cache`")
                _qdc.remember(results, key, _qdc.beside(results, lambda: function(*arguments, **keywords)))
            return results[key]

        return update_wrapper(cached, function)

    return decorate


class cached_property:
    def __init__(self, function) -> None:
        self.func = function

    def __set_name__(self, owner: type, name: str) -> None:
        self.attrname = name

    def __get__(self, instance, owner: type):
        if instance is None:
            return self
        value = _qdc.beside(instance, lambda: self.func(instance))
        _qdc.remember(instance, self.attrname, value)
        return value
