"""An object's attributes, as a dict."""

import _qdc


class _Attributes(dict):
    """A live view: a change to it is a change to the object."""

    def __new__(cls, owner) -> "_Attributes":
        view = _qdc.allocate(cls)
        view._owner = owner
        return view

    def _snapshot(self) -> dict:
        return _qdc.own_attributes(self._owner)

    def __getitem__(self, name: str):
        return self._snapshot()[name]

    def __setitem__(self, name: str, value) -> None:
        _qdc.store_own_attribute(self._owner, name, value)

    def __delitem__(self, name: str) -> None:
        _qdc.delattr(self._owner, name)

    def __iter__(self) -> dict:
        return self._snapshot()

    def __len__(self) -> int:
        return len(self._snapshot())

    def __eq__(self, other) -> bool:
        return isinstance(other, dict) and self._snapshot() == {**other}


def vars(owner) -> dict:
    return _Attributes(owner)


attributes = property(vars)
