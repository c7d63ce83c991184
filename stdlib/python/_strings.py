"""The methods of `str`."""

import _qdc

_DIGITS = "0123456789abcdefghijklmnopqrstuvwxyz"
_SPACES = " \t\n\r\v\f\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + (
    "\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
)


def join(self: str, parts):
    text = ""
    for position, part in enumerate(parts):
        text = text + self + part if position else text + part
    return text


def startswith(self: str, prefix) -> bool:
    return any(self[: len(it)] == it for it in (prefix if isinstance(prefix, tuple) else (prefix,)))


def endswith(self: str, suffix) -> bool:
    return any(self[len(self) - len(it) :] == it for it in (suffix if isinstance(suffix, tuple) else (suffix,)))


def removeprefix(self: str, prefix: str) -> str:
    return self[len(prefix) :] if self.startswith(prefix) else self[:]


def removesuffix(self: str, suffix: str) -> str:
    return self[: len(self) - len(suffix)] if self.endswith(suffix) else self[:]


def upper(self: str) -> str:
    return _qdc.change_case(self, True)


def lower(self: str) -> str:
    return _qdc.change_case(self, False)


def capitalize(self: str) -> str:
    return _ascii(self[:1], "capitalize").upper() + self[1:].lower()


def isdigit(self: str) -> bool:
    return self != "" and _ascii(self, "isdigit").strip(_DIGITS[:10]) == ""


def isidentifier(self: str) -> bool:
    return (
        self != "" and self[0] not in _DIGITS[:10] and _ascii(self, "isidentifier").lower().strip(_DIGITS + "_") == ""
    )


def isascii(self: str) -> bool:
    return all([ord(character) < 128 for character in self])


def _ascii(text: str, method: str) -> str:
    if not isascii(text):
        raise NotImplementedError(f"qdc does not support `{method}` of characters outside ASCII")
    return text


def find(self: str, part: str) -> int:
    return _qdc.find(self, part)


def rfind(self: str, part: str) -> int:
    position = self[::-1].find(part[::-1])
    return -1 if position < 0 else len(self) - position - len(part)


def index(self: str, part: str) -> int:
    if part not in self:
        raise ValueError(f"{part!r} is not in {self!r}")
    return self.find(part)


def count(self: str, part: str) -> int:
    return len(self.split(part)) - 1


def partition(self: str, separator: str) -> tuple:
    first, *rest = self.split(separator, 1)
    return (first, separator, rest[0]) if rest else (first, "", "")


def rpartition(self: str, separator: str) -> tuple:
    *rest, last = self.rsplit(separator, 1)
    return (rest[0], separator, last) if rest else ("", "", last)


def split(self: str, sep: str | None = None, maxsplit: int = -1) -> list:
    if sep == "":
        raise ValueError("a separator cannot be empty")
    parts, rest = [], self.lstrip() if sep is None else self[:]
    while len(parts) != maxsplit:
        found = [rest.find(it) for it in (_SPACES if sep is None else (sep,)) if it in rest]
        if not found:
            break
        end = min(found)
        parts.append(rest[:end])
        rest = rest[end:].lstrip() if sep is None else rest[end + len(sep) :]
    return parts if sep is None and not rest else [*parts, rest]


def rsplit(self: str, sep: str | None = None, maxsplit: int = -1) -> list:
    return [part[::-1] for part in self[::-1].split(sep and sep[::-1], maxsplit)][::-1]


def replace(self: str, old: str, new: str, count: int = -1) -> str:
    return new.join(self.split(old, count))


def lstrip(self: str, characters: str | None = None) -> str:
    for position, character in enumerate(self):
        if character not in (_SPACES if characters is None else characters):
            return self[position:]
    return ""


def rstrip(self: str, characters: str | None = None) -> str:
    return self[::-1].lstrip(characters)[::-1]


def strip(self: str, characters: str | None = None) -> str:
    return self.lstrip(characters).rstrip(characters)


def ljust(self: str, width: int, fill: str = " ") -> str:
    return self + fill * (width - len(self))


def rjust(self: str, width: int, fill: str = " ") -> str:
    return fill * (width - len(self)) + self


def center(self: str, width: int, fill: str = " ") -> str:
    return (fill * ((width - len(self) + width % 2) // 2) + self).ljust(width, fill)


def zfill(self: str, width: int) -> str:
    sign = self[:1] if self.startswith(("+", "-")) else ""
    return sign + self[len(sign) :].rjust(width - len(sign), "0")


def parse_int(text: str, base: int) -> int:
    body = text.strip().lower()
    sign, body = (-1, body[1:]) if body.startswith("-") else (1, body.removeprefix("+"))
    digits = body.removeprefix({2: "0b", 8: "0o", 16: "0x"}.get(base, "")).replace("_", "")
    if not digits or digits.strip(_DIGITS[:base]):
        raise ValueError(f"{text!r} is not an integer in base {base}")
    total = 0
    for digit in digits:
        total = total * base + _DIGITS.find(digit)
    return sign * total
