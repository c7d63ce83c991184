"""`format`, `str.format` and `%`.

Invariant: a template's result is the sum, by `+`, of its literal parts and of `format` of each value, so it can hold
whatever `format` gives.
"""

import _qdc

_DIGITS = "0123456789"
_RADICES = {"b": 2, "o": 8, "d": 10, "x": 16, "X": 16}


def format(value, spec: str = ""):
    if _qdc.in_kernel() or _qdc.in_routine():
        from quadrants._print import is_needed_for, shown

        if is_needed_for(value):
            return shown(value, spec)
    if hasattr(_qdc.class_of(value), "__format__"):
        return value.__format__(spec)
    return _Spec(spec).apply(_qdc.plain(value)) if spec else _qdc.str_of(value)


class _Scanner:
    def __init__(self, text: str) -> None:
        self.rest = text

    def one_of(self, characters: str) -> str:
        """Takes the next character, if it is one of these."""
        taken = self.rest[:1] if self.rest[:1] in characters else ""
        self.rest = self.rest[len(taken) :]
        return taken

    def run_of(self, characters: str) -> str:
        taken = ""
        while character := self.one_of(characters):
            taken += character
        return taken

    def until(self, character: str) -> str:
        """Takes all that comes before `character`, and that too."""
        taken, _, self.rest = self.rest.partition(character)
        return taken


class _Spec:
    def __init__(self, text: str) -> None:
        has_fill = len(text) > 1 and text[1] in "<>=^"
        scanner = _Scanner(text[1:] if has_fill else text)
        self.text, self.align, self.sign = text, scanner.one_of("<>=^"), scanner.one_of("+- ")
        self.is_alternate, self.has_zeros = bool(scanner.one_of("#")), bool(scanner.one_of("0"))
        self.fill = text[0] if has_fill else "0" if self.has_zeros else " "
        self.width, self.separator = int(scanner.run_of(_DIGITS) or 0), scanner.one_of(",_")
        self.precision = int(scanner.run_of(_DIGITS)) if scanner.one_of(".") else None
        self.kind = scanner.rest

    def apply(self, value) -> str:
        is_integer = isinstance(value, int)
        if isinstance(value, str) and self.kind in ("", "s") and not (self.sign or self.separator):
            return self._pad("", value[: self.precision], self.align or "<")
        if is_integer and (self.kind or "d") in _RADICES and self.precision is None:
            return self._integer(int(value))
        if isinstance(value, (int, float)) and self.kind in "eEfFgG%" and len(self.kind) <= 1 and not self.is_alternate:
            return self._real(float(value))
        raise NotImplementedError(f"qdc does not support the format `{self.text}` for {value!r}")

    def _integer(self, value: int) -> str:
        radix, rest, digits = _RADICES[self.kind or "d"], abs(value), ""
        while rest or not digits:
            rest, digits = rest // radix, "0123456789abcdef"[rest % radix] + digits
        prefix = "0" + self.kind if self.is_alternate and radix != 10 else ""
        return self._number(value < 0, prefix, digits.upper() if self.kind == "X" else digits, "", radix)

    def _real(self, value: float) -> str:
        is_negative = value == value and _qdc.libm("copysign", 1, value) < 0
        text = self._magnitude(abs(value) * (100 if self.kind == "%" else 1)) + ("%" if self.kind == "%" else "")
        scanner = _Scanner(text.upper() if self.kind in ("E", "F", "G") else text)
        return self._number(is_negative, "", scanner.run_of(_DIGITS), scanner.rest, 10)

    def _magnitude(self, value: float) -> str:
        kind, precision = self.kind.lower(), 6 if self.precision is None else self.precision
        if value - value != 0 or (not kind and self.precision is None):
            return repr(value)
        if kind in ("f", "%"):
            return _qdc.decimal(value, precision, False)
        places = precision if kind == "e" else max(precision - 1, 0)
        digits, exponent = _qdc.decimal(value, places, True).split("e")
        # With no kind there is a digit after the point, and that counts.
        if kind != "e" and -4 <= int(exponent) < places + bool(kind):
            digits = _trimmed(_qdc.decimal(value, places - int(exponent), False))
            return digits if kind or "." in digits else digits + ".0"
        return f"{digits if kind == 'e' else _trimmed(digits)}e{int(exponent):+03}"

    def _number(self, is_negative: bool, prefix: str, whole: str, tail: str, radix: int) -> str:
        head = ("-" if is_negative else "" if self.sign == "-" else self.sign) + prefix
        align, group = self.align or ("=" if self.has_zeros else ">"), 3 if radix == 10 else 4
        if self.separator and whole:
            least = self.width - len(head + tail) if (self.fill, align) == ("0", "=") else 0
            while len(whole) + (len(whole) - 1) // group < least:
                whole = "0" + whole
            ends = range(len(whole), 0, -group)
            whole = self.separator.join([whole[max(end - group, 0) : end] for end in ends][::-1])
        return self._pad(head, whole + tail, align)

    def _pad(self, head: str, body: str, align: str) -> str:
        spare = self.width - len(head + body)
        if align == "=":
            return head + self.fill * spare + body
        before = {"<": 0, "^": spare // 2, ">": spare}[align]
        return self.fill * before + head + body + self.fill * (spare - before)


def _trimmed(digits: str) -> str:
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def _converted(value, conversion: str):
    """A run-time number's `str` and `repr` are what `format` gives."""
    return value if not conversion or _qdc.is_run_time(value) else {"r": repr, "s": str}[conversion](value)


def format_fields(self: str, /, *arguments, **named):
    return _fill(self, iter(range(len(arguments))), arguments, named)


def _fill(template: str, positions, arguments: tuple, named: dict):
    text, scanner = "", _Scanner(template)
    while "{" in scanner.rest:
        text = text + scanner.until("{").replace("}}", "}")
        if scanner.one_of("{"):
            text = text + "{"
            continue
        if "}" not in scanner.rest:
            raise ValueError(f"a field of {template!r} is not closed")
        field = scanner.until("}")
        while field.count("{") > field.count("}"):
            field += "}" + scanner.until("}")
        head, _, spec = field.partition(":")
        path, _, conversion = head.partition("!")
        name, *steps = path.replace("[", ".[").split(".")
        value = arguments[next(positions)] if not name else arguments[int(name)] if name.isdigit() else named[name]
        for step in steps:
            key = step[1:-1]
            value = value[int(key) if key.isdigit() else key] if step.startswith("[") else getattr(value, step)
        text = text + format(_converted(value, conversion), _fill(spec, positions, arguments, named))
    return text + scanner.rest.replace("}}", "}")


def format_percent(self: str, operand):
    values = list(operand) if isinstance(operand, tuple) else [operand]
    text, scanner = "", _Scanner(self)
    while "%" in scanner.rest:
        text = text + scanner.until("%")
        if scanner.one_of("%"):
            text = text + "%"
        else:
            text = text + _percent_field(operand[scanner.until(")")] if scanner.one_of("(") else next(values), scanner)
    if values and not isinstance(operand, dict):
        raise TypeError(f"{self!r} has too few fields for its values")
    return text + scanner.rest


def _percent_field(value, scanner: _Scanner):
    flags, size = scanner.run_of("-+ #0"), scanner.run_of(_DIGITS + ".")
    scanner.one_of("hlL")
    kind = scanner.one_of("diuoxXeEfFgGsr")
    if not kind:
        raise NotImplementedError(f"qdc does not support the `%` format at {scanner.rest!r}")
    if kind in "sr":
        return format(_converted(value, kind), size and ("<" if "-" in flags else ">") + size)
    if kind in "diu":
        value, kind = value if _qdc.is_run_time(value) else int(value + 0), "d"
    sign = "+" if "+" in flags else " " if " " in flags else ""
    style = sign + ("#" if "#" in flags else "") + ("0" if "0" in flags and "-" not in flags else "")
    return format(value, ("<" if "-" in flags else "") + style + size + kind)
