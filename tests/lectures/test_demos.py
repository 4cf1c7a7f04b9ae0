"""Every control of every lecture. A lecture runs once, for these tests and its claims."""

import inspect

import pytest

from support.lectures import NUMBERS, lecture
from support.sweep import combinations, examine, sweep

pytestmark = pytest.mark.parametrize(
    "number",
    [pytest.param(n, marks=pytest.mark.xdist_group(f"lecture{n}")) for n in NUMBERS],
)


@pytest.mark.slow
def test_every_control_to_both_ends_and_every_preset(number):
    for demo in lecture(number).demos:
        sweep(demo)


@pytest.mark.slow
def test_random_combinations_of_controls(number):
    for demo in lecture(number).demos:
        if len(demo.controls) > 1:
            for settings in combinations(demo, 3, seed=int(number)):
                examine(demo, settings)


def test_a_demo_with_a_run_button_has_a_progress_bar(number):
    for demo in lecture(number).demos:
        if demo.button:
            reached = filter(inspect.isfunction, demo.snapshot.values.values())
            assert any("progress" in f.__code__.co_names for f in reached), demo.name
