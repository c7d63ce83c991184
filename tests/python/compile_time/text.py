"""Strings and formats."""


def check_integers() -> None:
    assert f"{42:5}|{42:<5}|{42:*^7}|{-42:06}|{42:+d}|{True:d}|{True}" == "   42|42   |**42***|-00042|+42|1|True"
    assert f"{255:#x} {255:X} {5:#06b} {1234567:,} {1234:08,}" == "0xff FF 0b0101 1,234,567 0,001,234"
    assert (hex(-31), bin(5), int(" -1_0"), int("0xff", 16)) == ("-0x1f", "0b101", -10, 255)


def check_reals() -> None:
    assert f"{2.675:.2f} {-0.0:.1f} {1234.5:,.1f} {0.256:.1%} {3:.1f}" == "2.67 -0.0 1,234.5 25.6% 3.0"
    assert f"{1e-5:g} {1e5:g} {1e6:G} {12.5:.2e} {float('inf'):5F}" == "1e-05 100000 1E+06 1.25e+01   INF"
    assert f"{123.0:.3} {12.0:.3} {0.5:6} {0.0:g}" == "1.23e+02 12.0    0.5 0"
    assert (round(2.675, 2), round(25, -1), round(35, -1), round(2.5), round(7)) == (2.67, 20, 40, 2, 7)


def check_templates() -> None:
    n, word = 3, "it's"
    assert f"{n=} {word!r} {word:>{n + 3}.2} {n = :02}" == 'n=3 "it\'s"     it n = 03'
    assert "{} {{}} {a[1]:{}} {b.start!r}".format(1, 3, a=[0, 7], b=slice(2, 3)) == "1 {}   7 2"
    assert "%d%% %-4s|%05.1f %r %x" % (2.9, "a", 3.14, "b", 255) == "2% a   |003.1 'b' ff"
    assert "%(a)s" % {"a": 1} + str({"k": [1.0]}) == "1{'k': [1.0]}"


def check_methods() -> None:
    assert (" a  b ".split(), "a,,b".split(","), "a.b.c".rsplit(".", 1)) == (["a", "b"], ["a", "", "b"], ["a.b", "c"])
    assert "-".join(map(str.upper, "aß")) + " x ".strip() + "aXa".replace("a", "bb") == "A-SSxbbXbb"
    assert ("éab".find("b"), "abab".rfind("ab"), "aaa".count("aa"), "a=b".partition("=")[2]) == (2, 2, 1, "b")
    assert ("-7".zfill(4), "ab".center(5), "a".center(4), chr(ord("a") + 1)) == ("-007", "  ab ", " a  ", "b")


def check_names_are_normalised() -> None:
    ﬁrst = 1
    assert first == 1
