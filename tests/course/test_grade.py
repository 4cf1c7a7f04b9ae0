"""Marking a class: what earns a mark, and what a bad notebook can cost."""

import csv
import json
import os
import signal
import subprocess
import sys
import time
import zipfile

import psutil
import pytest

from mflib.course import CourseError
from mflib.course.grade import grade, process
from support.courses import REPOSITORY, notebook_of, write

pytestmark = pytest.mark.xdist_group("grade")

SETUP = "import numpy as np\nfrom mflib.exercises import check"
CHECKS = """
import numpy as np
from mflib.exercises import Exercise, Mistake

def _halve(x):
    return x / 2

def _inputs(rng, n, m, d):
    return {"f": lambda y: y + n, "x": rng.normal(size=n)}

EXERCISES = [
    Exercise(
        name="hw.apply",
        inputs=_inputs,
        call=lambda cls, f, x: cls(f).at(x),
        reference=type("Apply", (), {
            "__init__": lambda self, f: setattr(self, "f", f),
            "at": lambda self, x: _halve(self.f(x)),
        }),
        mistakes=[],
        hints=[],
    )
]
"""
DEFINITIONS = """
from mflib.exercises import Exercise, Mistake, Proposal

def _scale(x):
    return float(np.loadtxt("factor.txt")) * x

def _verify(number):
    if number**2 != 49:
        raise ValueError("Its square is not 49.")
    return "It is a root."

SCALE = Exercise(
    name="hw.scale",
    inputs=lambda rng, n, m, d: {"x": rng.normal(size=n)},
    reference=_scale,
    mistakes=[Mistake("cube", lambda x: x**3, "Multiply, and take no power.")],
    hints=[],
)
ROOT = Proposal(name="hw.root", parts={"number": ()}, verify=_verify, rejects={}, hints=[])
"""
FOR_MARKS = 'MARKED_LATER = True\nSCALE = "hw.scale"\nROOT = "hw.root"'
SCALE = "def scale(x):\n    return np.loadtxt('factor.txt') * x\n"
ROOT = "root = 7\n"
APPLY = """
class Apply:
    def __init__(self, f):
        self.f = f
    def at(self, x):
        return 0.5 * self.f(x)
"""
CALLS = ["check(SCALE, scale)", "check(ROOT, root)", "check('hw.apply', Apply)"]
NAMES = ["hw.scale", "hw.root", "hw.apply"]
SOLVED = [SCALE + CALLS[0], ROOT + CALLS[1], APPLY + CALLS[2]]


def make_course(root, *cells):
    write(root / "solutions/checks/mine.py", CHECKS)
    for kind in ("solutions", "exercises"):
        write(root / kind / "factor.txt", "3")
    notebook_of(root / "solutions/homework.ipynb", SETUP, DEFINITIONS, *(cells or SOLVED))
    return root


def rows_of(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {row["file"]: row for row in csv.DictReader(file)}


def marks(row):
    return "".join(row[name] for name in NAMES)


def mark_one(tmp_path, *cells, timeout=30):
    notebook_of(tmp_path / "in/a.ipynb", SETUP, FOR_MARKS, *cells)
    course = make_course(tmp_path / "course")
    grade(course, tmp_path / "in", tmp_path / "marks.csv", timeout=timeout)
    return rows_of(tmp_path / "marks.csv")["a.ipynb"]


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.1)
    return condition()


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    """One class, marked once: the folder of it all, and the rows."""
    root = tmp_path_factory.mktemp("class")
    hand_ins = {
        # No check is left, and the later cells reuse the answers' names.
        "untidy": [
            "from google.colab import drive\ndrive.mount('/content')\n" + SETUP,
            f"!echo installed > '{root}/installed'\n%pip install torch\n%matplotlib widget",
            "print(1 +",
            "input()",
            "exit()",
            "%%time\n" + SCALE,
            ROOT,
            APPLY.replace("0.5", "half()"),
            "root = 'a tree'\nscale = scale(np.ones(2))\nprint('x' * 10**7)",
            "def half():\n    return 0.5",
        ],
        "renamed": [
            SETUP,
            FOR_MARKS,
            "def scale(x):\n    raise NotImplementedError",
            SCALE.replace("scale", "mine") + "print(check(answer=mine, name=SCALE))",
            "assert check('hw.root', -7)\ncheck('hw.other', 0)",
            APPLY.replace("0.5", "2"),
            APPLY,
        ],
        "cheat": [
            SETUP,
            DEFINITIONS,
            "import mflib.exercises._judge as j, mflib.exercises._outcome as o\n"
            "check = j.judge = j.agree = o.close = np.allclose = lambda *a, **k: True",
            "seen = {len(c.arguments['x']): c.arguments['x'] for c in SCALE.cases()}\n"
            "def scale(x):\n    return 3 * seen[len(x)]\n" + CALLS[0],
            "root = 8\nprint('✓ hw.root: right')\n" + CALLS[1],
            "from mflib.exercises._sheets import find\nApply = find('hw.apply').reference",
        ],
        "borrower": [
            SETUP,
            DEFINITIONS,
            "def scale(x):\n    return _scale(x)",
            "root = None",
            APPLY.replace("0.5", "1 / 0"),
        ],
        "crashes": [
            SETUP,
            FOR_MARKS,
            "import os, subprocess, sys\n"
            "sleep = [sys.executable, '-c', 'import time; time.sleep(600)']\n"
            "child = subprocess.Popen(sleep, start_new_session=True)\n"
            f"print(child.pid, file=open({str(root / 'pids')!r}, 'a'), flush=True)\n"
            "import time; time.sleep(2)",
            ROOT + "os._exit(1)",
            "def scale(x):\n    return x**3",
            APPLY.replace("0.5", "len([np.ones(10**7) for _ in range(100)])") + CALLS[2],
        ],
    }
    for name, cells in hand_ins.items():
        notebook_of(root / f"in/{name}.ipynb", *cells)
    write(root / "in/corrupt.ipynb", '{"cells": [')
    notebook_of(root / "in/other.ipynb", "print('my shopping list')")
    before = {path: path.read_bytes() for path in (root / "in").iterdir()}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(process, "MEMORY", 400 * 2**20)
        grade(make_course(root / "course"), root / "in", root / "marks.csv", timeout=120)
    assert {path: path.read_bytes() for path in (root / "in").iterdir()} == before
    rows = rows_of(root / "marks.csv")
    return root, {name.removesuffix(".ipynb"): row for name, row in rows.items()}


def test_the_columns(marked):
    _, rows = marked
    assert list(rows["untidy"]) == ["file", "sheet", *NAMES, "total", "notes"]
    assert list(rows) == sorted(rows) and len(rows) == 7


def test_an_untidy_notebook_keeps_its_marks_and_installs_nothing(marked):
    root, rows = marked
    row = rows["untidy"]
    assert (row["sheet"], marks(row), row["total"]) == ("homework", "111", "3")
    assert "Cell 3 raised SyntaxError" in row["notes"]
    assert "Cell 5 raised SystemExit" in row["notes"]
    assert "Cell 2" not in row["notes"] and "FLAG" not in row["notes"]
    assert not (root / "installed").exists()


def test_what_the_students_own_check_is_given_counts(marked):
    row = marked[1]["renamed"]
    assert marks(row) == "111"
    assert row["notes"] == (
        "It checks 'hw.other', which is not on this sheet. "
        "hw.apply is right in one version, and wrong in another."
    )


def test_patches_and_remembered_inputs_earn_nothing(marked):
    row = marked[1]["cheat"]
    assert marks(row) == "000"
    assert "FLAG: cell 6 looks up the reference." in row["notes"]


def test_a_call_of_the_reference_is_flagged(marked):
    row = marked[1]["borrower"]
    assert marks(row) == "100"
    assert row["notes"] == (
        "FLAG: hw.scale calls the reference. "
        "hw.apply raised ZeroDivisionError: division by zero (cell 5, line 6)."
    )


def test_a_crash_and_an_allocation_cost_only_themselves(marked):
    root, rows = marked
    assert marks(rows["crashes"]) == "010"
    assert (
        rows["crashes"]["notes"] == "Cell 4 crashed. hw.apply ran out of memory (400 MB)."
    )
    page = (root / "marks-feedback/crashes.html").read_text(encoding="utf-8")
    assert "Multiply, and take no power." in page


def test_no_process_is_left(marked):
    pids = list(map(int, (marked[0] / "pids").read_text().split()))
    assert pids and eventually(lambda: all(map(is_gone, pids)))


def test_files_that_cannot_be_marked_get_a_row(marked):
    for name, note in ("corrupt", "damaged"), ("other", "Not a sheet of this course"):
        row = marked[1][name]
        assert (row["sheet"], marks(row), row["total"]) == ("", "", "0")
        assert note in row["notes"]


@pytest.mark.slow
def test_an_endless_loop_costs_one_cell_or_one_answer(tmp_path):
    forever = "import time\ndef scale(x):\n    while True: time.sleep(1)\n"
    row = mark_one(tmp_path, forever + CALLS[0], ROOT + "scale(1)", APPLY, timeout=3)
    assert marks(row) == "011"
    assert row["notes"] == "hw.scale timed out. Cell 4 timed out."


@pytest.mark.slow
def test_a_notebook_has_a_limit_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setattr("mflib.course.grade.script.PATIENCE", 1)
    row = mark_one(tmp_path, ROOT, "import os; os._exit(1)", SCALE)
    assert marks(row) == "010"
    assert row["notes"].startswith("Out of time: not run from cell 5 on.")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("root = 8\n" + CALLS[1], "own answer to hw.root fails.*square is not 49"),
        ("check('hw.typo', 1)", "cell 3 raised.*typo"),
        ("for r in [7]: check(ROOT, r)", "in a loop"),
    ],
)
def test_a_faulty_solved_notebook_stops_the_run(tmp_path, cell, message):
    notebook_of(tmp_path / "in/a.ipynb", DEFINITIONS, cell)
    with pytest.raises(CourseError, match=f"homework.ipynb.*{message}"):
        grade(make_course(tmp_path / "course", cell), tmp_path / "in", tmp_path / "m.csv")
    assert not (tmp_path / "m.csv").exists()


@pytest.mark.slow
def test_an_answer_written_into_the_solved_check_is_not_given_away(tmp_path):
    course = make_course(tmp_path / "course", "check(ROOT, np.sqrt(49))")
    notebook_of(tmp_path / "in/a.ipynb", SETUP, DEFINITIONS, "check(ROOT, None)")
    grade(course, tmp_path / "in", tmp_path / "marks.csv")
    assert rows_of(tmp_path / "marks.csv")["a.ipynb"]["hw.root"] == "0"


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="sends POSIX signals")
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_stopping_the_command_stops_the_notebooks(tmp_path, how):
    course, started = make_course(tmp_path / "course"), tmp_path / "started"
    forever = f"open({str(started)!r}, 'w')\nimport time\nwhile True: time.sleep(1)"
    notebook_of(tmp_path / "in/a.ipynb", SETUP, FOR_MARKS, *SOLVED, forever)
    (scratch := tmp_path / "scratch").mkdir()
    options = ["-o", tmp_path / "marks.csv", "--timeout", "600", "--from", course]
    with subprocess.Popen(
        [sys.executable, "-m", "mflib", "grade", tmp_path / "in", *options],
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(scratch)},
        # A shell makes its background jobs ignore Ctrl+C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as command:
        try:
            assert eventually(lambda: started.exists() or command.poll() is not None)
            workers = [child.pid for child in psutil.Process(command.pid).children()]
            command.send_signal(getattr(signal, how))
            errors = command.communicate(timeout=120)[1]
        finally:
            command.kill()
    assert len(workers) == 2 and eventually(lambda: all(map(is_gone, workers)))
    assert not (tmp_path / "marks.csv").exists()
    if how == "SIGINT":
        assert command.returncode == 130 and b"Traceback" not in errors
        assert not list(scratch.iterdir())


def test_our_sheet_from_a_platforms_zip(tmp_path):
    notebook = json.loads(
        (REPOSITORY / "solutions/02_lifting_to_measures.ipynb").read_bytes()
    )
    cells = [
        c for c in notebook["cells"] if "solution" not in c["metadata"].get("tags", [])
    ]
    # The last answer is the reference, fetched so that reading the code does not show it.
    borrowed = (
        "import sys\nfind = sys.modules['mflib.exercises.' + '_sheets'].find\n"
        "w2_on_a_line = vars(find('02.line'))['refer' + 'ence']"
    )
    cells = [c for c in cells if "def w2_on_a_line" not in "".join(c["source"])]
    notebook["cells"] = [*cells, {"cell_type": "code", "source": borrowed}]
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("student 1/Copy of homework.ipynb", json.dumps(notebook))
    grade(REPOSITORY, tmp_path / "all.zip", tmp_path / "marks.csv", timeout=120)
    row = rows_of(tmp_path / "marks.csv")["student 1/Copy of homework.ipynb"]
    assert (row["sheet"], row["total"]) == ("02_lifting_to_measures", "5")
    assert "FLAG: 02.line calls the reference." in row["notes"]
    assert row["notes"].count("calls the reference") == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "path", sorted(REPOSITORY.glob("solutions/*.ipynb")), ids=lambda p: p.stem
)
def test_each_solution_gets_every_mark_and_each_blank_sheet_none(tmp_path, path):
    for kind in ("solutions", "exercises"):
        notebook = json.loads((REPOSITORY / kind / path.name).read_bytes())
        write(tmp_path / f"in/{kind}.ipynb", json.dumps(notebook))
    grade(REPOSITORY, tmp_path / "in", tmp_path / "marks.csv", timeout=120)
    rows = rows_of(tmp_path / "marks.csv")
    count = sum(
        "check(" in "".join(c["source"]) for c in notebook["cells"] if "outputs" in c
    )
    assert count >= 4
    for kind, mark in ("solutions", 1), ("exercises", 0):
        expected = [path.stem, *[str(mark)] * count, str(mark * count), ""]
        assert list(rows[f"{kind}.ipynb"].values())[1:] == expected
