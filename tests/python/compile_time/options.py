"""`argparse`, when it is given no arguments."""

import argparse


def check_defaults() -> None:
    parser = argparse.ArgumentParser(description="A script")
    parser.add_argument("-n", "--cell-count", type=int, default="64", help="A string is converted")
    parser.add_argument("-s", type=int, default=0.5)
    parser.add_argument("--name", dest="title")
    parser.add_argument("--train", action="store_true")
    parser.add_argument("--no-train", dest="train", action="store_false")
    parser.add_argument("--quiet", action="store_false")
    parser.add_argument("--colour", action=argparse.BooleanOptionalAction)
    parser.add_argument("--hidden", default=argparse.SUPPRESS)
    parser.add_argument("--version", action="version", version="1")
    parser.add_argument("steps", nargs="?", type=float, default="3")
    parser.add_argument("files", nargs="*")
    options, rest = parser.parse_known_args([])
    assert options.cell_count == 64 and options.s == 0.5 and options.title is None and options.colour is None
    assert options.train is False and options.quiet is True and options.steps == 3.0 and options.files == rest == []
    assert "hidden" not in options and "version" not in options and len(vars(options)) == 8


def check_groups_and_defaults_by_name() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument_group("sizes").add_argument("--width", default=1)
    parser.set_defaults(width=2, height="3", depth=4, extra=5)
    parser.add_mutually_exclusive_group().add_argument("--height", type=int)
    parser.add_argument("--depth", default=6)
    assert vars(parser.parse_args([])) == {"width": 2, "height": 3, "depth": 6, "extra": 5}
