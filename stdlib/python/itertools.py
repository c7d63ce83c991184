"""The functions of Python's `itertools` whose results end. They give lists."""


def product(*iterables, repeat: int = 1) -> list:
    rows = [()]
    for column in [tuple(items) for items in iterables] * repeat:
        rows = [(*row, item) for row in rows for item in column]
    return rows


def _choose(items, length: int, allows) -> list:
    """The tuples of `items` whose every position `allows` after those before it."""
    items, rows = tuple(items), [()]
    for _ in range(length):
        rows = [(*row, at) for row in rows for at in range(len(items)) if not row or allows(row, at)]
    return [tuple([items[at] for at in row]) for row in rows]


def permutations(items, r: int | None = None) -> list:
    items = tuple(items)
    return _choose(items, len(items) if r is None else r, lambda row, at: at not in row)


def combinations(items, r: int) -> list:
    return _choose(items, r, lambda row, at: at > row[-1])


def combinations_with_replacement(items, r: int) -> list:
    return _choose(items, r, lambda row, at: at >= row[-1])


def chain(*iterables) -> list:
    return [item for items in iterables for item in items]


chain.from_iterable = lambda iterables: chain(*iterables)


def accumulate(items, func=None, *, initial=None) -> list:
    totals = [] if initial is None else [initial]
    for item in items:
        totals.append(item if not totals else totals[-1] + item if func is None else func(totals[-1], item))
    return totals


def repeat(item, times: int) -> list:
    return [item] * times


def pairwise(items) -> list:
    items = tuple(items)
    return zip(items, items[1:], strict=False)


def starmap(function, rows) -> list:
    return [function(*row) for row in rows]


def zip_longest(*iterables, fillvalue=None) -> list:
    columns = [list(items) for items in iterables]
    length = max([len(column) for column in columns], default=0)
    return zip(*[column + [fillvalue] * length for column in columns], strict=False)[:length]
