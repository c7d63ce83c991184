"""Python's `operator`."""

add, sub, mul, matmul = lambda a, b: a + b, lambda a, b: a - b, lambda a, b: a * b, lambda a, b: a @ b
truediv, floordiv, mod, pow = lambda a, b: a / b, lambda a, b: a // b, lambda a, b: a % b, lambda a, b: a**b
and_, or_, xor = lambda a, b: a & b, lambda a, b: a | b, lambda a, b: a ^ b
lshift, rshift, getitem = lambda a, b: a << b, lambda a, b: a >> b, lambda a, b: a[b]
eq, ne, lt, le = lambda a, b: a == b, lambda a, b: a != b, lambda a, b: a < b, lambda a, b: a <= b
gt, ge = lambda a, b: a > b, lambda a, b: a >= b
neg, pos, invert, not_ = lambda a: -a, lambda a: +a, lambda a: ~a, lambda a: not a


def itemgetter(*keys):
    return lambda value: value[keys[0]] if len(keys) == 1 else tuple([value[key] for key in keys])


def attrgetter(*paths: str):
    def follow(value, path: str):
        for name in path.split("."):
            value = getattr(value, name)
        return value

    return lambda value: follow(value, paths[0]) if len(paths) == 1 else tuple([follow(value, it) for it in paths])
