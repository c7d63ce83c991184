"""Python's `abc`. Nothing checks that an abstract method is overridden."""


class ABCMeta(type):
    pass


class ABC(metaclass=ABCMeta):  # noqa: B024
    pass


def abstractmethod(method):
    return method
