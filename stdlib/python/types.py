"""Python's `types`."""


class SimpleNamespace:
    def __init__(self, /, **attributes) -> None:
        for name, value in attributes.items():
            setattr(self, name, value)

    def __eq__(self, other) -> bool:
        return isinstance(other, SimpleNamespace) and vars(self) == vars(other)

    def __repr__(self) -> str:
        return f"namespace({', '.join([f'{name}={value!r}' for name, value in vars(self).items()])})"
