"""The example in examples/walker learns to walk, and its script draws that."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import qdc
from PIL import Image

EXAMPLE = Path(__file__).parents[2] / "examples/walker"


@pytest.fixture
def bundle(build):
    return build(EXAMPLE / "walker.qd.py")


def test_the_gradient_predicts_the_loss_through_the_whole_walk(bundle):
    m, step = qdc.load(bundle), 3e-3
    gait = np.random.default_rng(0).normal(0, 0.3, m.gait.to_numpy().shape).astype(np.float32)

    def loss_at(gait):
        m.gait.from_numpy(gait)
        m.differentiate(20)
        return m.loss[None]

    loss_at(gait)
    gradient = m.gait.grad.to_numpy()
    difference = (loss_at(gait + step * gradient) - loss_at(gait - step * gradient)) / (2 * step)
    assert difference == pytest.approx(np.sum(gradient**2), rel=5e-3)


def test_training_cuts_the_loss_fifty_times_and_the_script_draws_it(bundle, tmp_path):
    command = [sys.executable, EXAMPLE / "train.py", bundle, tmp_path / "out.png"]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    first, last = map(float, re.fullmatch(r"The loss fell from (\S+) to (\S+)\.\n", printed).groups())
    assert first > 350 and last < first / 50
    with Image.open(tmp_path / "out.png") as picture:
        red, _, blue = np.moveaxis(np.asarray(picture.convert("RGB"), int), -1, 0)
    # Only a muscle that works hard is red, and only the trained body, which is furthest right, has any.
    columns = np.nonzero(red - blue > 80)[1]
    assert np.median(columns) > 0.7 * red.shape[1]
