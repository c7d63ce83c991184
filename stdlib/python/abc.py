"""Python's `abc`. Nothing checks that an abstract method is overridden."""


class ABCMeta(type):
    pass


class ABC(metaclass=ABCMeta):
    pass


def abstractmethod(method):
    return method
