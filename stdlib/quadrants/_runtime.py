"""`qd.init` and its options. The device is chosen when a bundle is loaded, so only arithmetic and checks are set."""

from _qdc import configure, is_run_time, note, str_of

__all__ = [
    "init", "sync", "set_logging_level", "static_assert", "static_print", "cpu", "gpu", "x64", "x86_64", "arm64",
    "cuda", "amdgpu", "vulkan", "metal", "opengl", "TRACE", "DEBUG", "INFO", "WARN", "ERROR", "CRITICAL",
]  # fmt: skip


class Arch:
    pass


cpu, gpu, x64, arm64, cuda, amdgpu, vulkan, metal, opengl = (Arch() for _ in range(9))
x86_64 = x64
TRACE, DEBUG, INFO, WARN, ERROR, CRITICAL = "trace", "debug", "info", "warn", "error", "critical"


def init(
    arch=None, default_fp=None, default_ip=None, *, fast_math=None, random_seed=None, debug=None,
    check_out_of_bound=None, **options,
) -> None:  # fmt: skip
    configure(default_fp, default_ip, fast_math, random_seed, debug, check_out_of_bound)


def sync() -> None:
    pass


def set_logging_level(level: str) -> None:
    pass


def static_assert(cond, msg: str | None = None) -> None:
    if is_run_time(cond):
        assert cond, msg  # The loader tests what depends on an extent. Any other run-time number is refused.
    elif not cond:
        raise AssertionError("this static assertion does not hold" + ("" if msg is None else f": {msg}"))


def static_print(*values, sep: str = " ", **options) -> None:
    from ._print import is_needed_for

    note(sep.join("<known at run time>" if is_needed_for(value) else str_of(value) for value in values))
