"""A package whose types and settings are chosen by host code that the compiler cannot run."""

import os

import quadrants as qd

real = None


def init():
    global real, GRAVITY
    real = getattr(qd, os.environ.get("TOOLKIT_REAL", "f32"))
    globals()["GRAVITY"] = -float(len(os.sep) * 10)
    qd.init(arch=qd.cpu, default_fp=real, offline_cache=False)
