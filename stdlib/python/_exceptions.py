"""The built-in exceptions. Raising one ends the build, or in a routine the call."""


class Exception:
    def __init__(self, *args) -> None:
        self.args = args


class ArithmeticError(Exception): ...


class AssertionError(Exception): ...


class AttributeError(Exception): ...


class FloatingPointError(ArithmeticError): ...


class ImportError(Exception): ...


class LookupError(Exception): ...


class IndexError(LookupError): ...


class KeyError(LookupError): ...


class OverflowError(ArithmeticError): ...


class RuntimeError(Exception): ...


class NotImplementedError(RuntimeError): ...


class TimeoutError(Exception): ...


class TypeError(Exception): ...


class ValueError(Exception): ...


class ZeroDivisionError(ArithmeticError): ...
