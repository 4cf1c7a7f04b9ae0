"""The sweep of the lectures' controls catches each planted fault."""

import itertools

import numpy as np
import pytest

from mflib import view
from mflib.view.demo import Demo
from support.sweep import sweep

TICKS = itertools.count()

FAULTS = {
    "raised ZeroDivisionError": lambda ax, scene, k: ax.plot([0, 1 / (k - 2)]),
    "a NaN": lambda ax, scene, k: ax.plot([k, np.nan if k == 0 else 1]),
    "a NaN or": lambda ax, scene, k: ax.imshow([[k, np.nan if k == 2 else 1]]),
    "change nothing": lambda ax, scene, k: (ax.plot([0, 1]), ax.set_title(f"k = {k}")),
    "another picture": lambda ax, scene, k: ax.plot([k, next(TICKS)]),
    "cut off": lambda ax, scene, k: (ax.plot([0, k]), ax.set_title("long " * 15 * k)),
    "at the left": lambda ax, scene, k: (
        ax.plot([0, k]),
        ax.set_yticks([0], ["w" * 5 * k]),
    ),
    "at the right": lambda ax, scene, k: (
        ax.plot([0, k], label="legend"),
        ax.legend(loc=(0.5 * k, 0)),
    ),
    "at the top": lambda ax, scene, k: (
        ax.set(ylim=(0, 1.5)),
        ax.plot([0, k], clip_on=False),
    ),
    "leave their axes": lambda ax, scene, k: (
        ax.set(xlim=(0, 1.5)),
        scene.points(ax, [[[0, 0]], [[k, 0]]]),
    ),
}


def demo_of(draw, presets=None):
    def planted(k=1):
        fig, ax = view.figure()
        scene = view.Scene(fig, [0, 1])
        draw(ax, scene, k)
        return scene

    return Demo(planted, {"k": (0, 2)}, presets or {}, "", None)


@pytest.mark.parametrize("message", FAULTS)
def test_a_planted_fault_fails(message):
    with pytest.raises(AssertionError, match=message):
        sweep(demo_of(FAULTS[message]))


def test_a_fault_that_only_a_preset_reaches_fails():
    def draw(ax, scene, k):
        ax.plot([0, 1 / (k - 0.5)])

    sweep(demo_of(draw))
    with pytest.raises(AssertionError, match="k=0.5"):
        sweep(demo_of(draw, {"half": {"k": 0.5}}))
