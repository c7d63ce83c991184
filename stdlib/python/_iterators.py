"""`iter` and `next`.

Invariant: a loop takes all that an iterator has left, even if it ends early, so an iterator that a loop has read is
refused from then on.
"""

_MISSING = object()


class _Iterator:
    def __init__(self, items) -> None:
        self._items = list(items)

    def _remaining(self) -> list:
        if self._items is None:
            raise NotImplementedError("qdc does not support reading an iterator after a loop has", "make it a list")
        return self._items

    def __iter__(self) -> list:
        items, self._items = self._remaining(), None
        return items


def iter(items) -> _Iterator:
    return items if isinstance(items, _Iterator) else _Iterator(items)


def next(iterator, default=_MISSING):
    """A generator expression, a `zip` and the like are lists, which it consumes."""
    items = iterator._remaining() if isinstance(iterator, _Iterator) else iterator
    if not isinstance(items, list):
        return iterator.__next__()
    if not items and default is _MISSING:
        raise ValueError("the iterator has no more items")
    return items.pop(0) if items else default
