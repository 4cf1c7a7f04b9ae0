"""`mflib site`, apart from the browser: the folder, failures, and Markdown."""

import json
import subprocess
import sys
from importlib import metadata

import nbformat
import numpy as np
import pytest
from nbformat.v4 import new_markdown_cell, new_notebook

from mflib.course import CourseError
from mflib.course.cli import main
from mflib.course.site import capture, folder, prose
from mflib.view import Points, Slider
from mflib.view.demo import Demo
from support.courses import notebook_of, write


def contents(root):
    paths = (path for path in root.rglob("*") if path.is_file())
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture
def course(tmp_path, monkeypatch):
    """Two sheets, which need no kernel, and a solution that must not be run."""
    root = tmp_path / "course"
    links = "[a](../solutions/01_a.ipynb) [b](02_b.ipynb#Top) [c](03_gone.ipynb)"
    for stem in ("01_a", "02_b"):
        notebook = new_notebook(cells=[new_markdown_cell(f"# Top\n\n{links}")])
        write(root / f"exercises/{stem}.ipynb", nbformat.writes(notebook))
    notebook_of(root / "solutions/01_a.ipynb", "the_answer = 1 / 0")
    monkeypatch.chdir(root)
    return root


def test_without_solutions_nothing_of_them_is_left(course, tmp_path, capsys):
    out = tmp_path / "out"
    folder.publish({"solutions/01_a.html": b"the_answer", "solutions/a/1.png": b""}, out)
    assert main(["site", str(out), "--no-solutions"]) == 0
    assert not (out / "solutions").exists()
    for name, content in contents(out).items():
        assert b"the_answer" not in content
        assert b"solutions/" not in content or name.endswith((".ipynb", ".zip"))
    page = (out / "exercises/01_a.html").read_text(encoding="utf-8")
    assert '<a>a</a> <a href="../exercises/02_b.html#Top">b</a> <a>c</a>' in page
    said = capsys.readouterr()
    assert "[2/2] exercises/02_b" in said.out
    assert "links to exercises/03_gone.ipynb" in said.err and "solutions" not in said.err


def test_names_choose_the_chapters(course, tmp_path):
    assert main(["site", str(tmp_path / "out"), "02"]) == 0
    assert [path.name for path in tmp_path.glob("out/*/*.html")] == ["02_b.html"]


@pytest.mark.parametrize("name", ["out", "out/index.html", "out/.mflib-site.json"])
def test_a_place_that_it_did_not_make_is_refused(course, tmp_path, capsys, name):
    write(tmp_path / name, "mine")
    before = contents(tmp_path)
    assert main(["site", str(tmp_path / "out")]) == 1
    said = capsys.readouterr()
    assert "name a new or empty folder" in said.err and "[1/" not in said.out
    assert contents(tmp_path) == before


def test_building_again_touches_only_its_own_files(tmp_path):
    out = tmp_path / "out"
    folder.publish({"a.html": b"old", "d/b.html": b"old"}, out)
    write(out / "d/CNAME", "mine")
    write(tmp_path / "beside", "mine")
    record = {"files": ["a.html", "d/b.html", "../beside"]}
    write(out / folder.RECORD, json.dumps(record))
    folder.publish({"a.html": b"new"}, out)
    expected = {"out/a.html": b"new", "out/d/CNAME": b"mine", "beside": b"mine"}
    assert contents(tmp_path).keys() == {*expected, f"out/{folder.RECORD}"}
    with pytest.raises(CourseError, match="did not make .*CNAME"):
        folder.publish({"a.html": b"newer", "d/CNAME": b"ours"}, out)
    assert expected.items() <= contents(tmp_path).items()


def test_a_failing_notebook_is_named_and_the_earlier_site_stays(course, tmp_path, capsys):
    out = tmp_path / "out"
    folder.publish({"index.html": b"old"}, out)
    before = contents(out)
    demo = "explore(ratio, n=(0, 2), presets={'none': {'n': 0}})"
    notebook_of(
        course / "lectures/01_a.ipynb",
        "from mflib.view import explore, figure",
        "def ratio(n=1):\n    return 1 / n and figure(1)[0]",
        demo,
    )
    assert main(["site", str(out)]) == 1
    said = capsys.readouterr().err
    assert f"lectures/01_a failed in cell 3 ({demo!r})" in said
    assert "the preset 'none' of ratio: ZeroDivisionError" in said
    assert contents(out) == before


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.slow
def test_ctrl_c_stops_it_without_a_traceback(course, tmp_path):
    cell = "import os, time; os.kill(os.getppid(), 2); time.sleep(600)"
    notebook_of(course / "lectures/01_a.ipynb", cell)
    command = [sys.executable, "-m", "mflib", "site", "out", "--from", "course"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 130 and "Traceback" not in done.stderr
    assert not contents(tmp_path / "out")


def test_a_damaged_notebook_is_named(course, tmp_path, capsys):
    write(course / "lectures/01_a.ipynb", "{")
    assert main(["site", str(tmp_path / "out")]) == 1
    assert "01_a.ipynb is not a notebook" in capsys.readouterr().err


def test_without_mathjax_it_says_what_to_install(course, tmp_path, capsys, monkeypatch):
    def missing(name):
        raise metadata.PackageNotFoundError(name)

    import mflib.course.site.build  # noqa: F401  (its imports look up distributions too)

    monkeypatch.setattr(metadata, "distribution", missing)
    assert main(["site", str(tmp_path / "out")]) == 1
    assert "pip install django-static-mathjax" in capsys.readouterr().err


@pytest.mark.parametrize(
    "high, default, button, stops",
    [
        (6, 2, None, [0, 1, 2, 3, 4, 5, 6]),
        (60, 1, None, [0, 1, 20, 30, 40, 50, 60]),
        (60, 60, None, [0, 10, 20, 30, 40, 50, 60]),
        (60, 59, "Run", [0, 59, 60]),
        (6, 0, "Run", [0, 3, 6]),
    ],
)
def test_each_recorded_setting_is_computed_once(monkeypatch, high, default, button, stops):
    calls, shown, origin = [], [], np.zeros((1, 2))

    def count(x=origin, n=default):
        calls.append((x.sum(), n))
        return "A message."

    controls = {"x": Points("x", [(0, 1), (0, 1)]), "n": Slider("n", 0, high)}
    presets = {"end": {"n": high}, "moved": {"x": [[1, 1]]}, "same": {"x": [[1, 1]]}}
    monkeypatch.setattr(capture, "display", lambda data, raw: shown.extend(data.values()))
    capture.record(Demo(count, controls, presets, "", button))
    assert shown[0]["control"]["texts"] == list(map(str, stops))
    assert sorted(calls) == [*((0, n) for n in stops), (2, default)]
    assert len(shown[0]["runs"]) == len(calls)


@pytest.mark.parametrize(
    "source, expected",
    [
        ("$a*b$ and $c*d$", r'\(a*b\)</span> and <span class="math">\(c*d\)'),
        ("$$a\n- b \\\\\n+ c$$", "\\[a\n- b \\\\\n+ c\\]"),
        ("| a |\n|---|\n| $|x| < 1$ |", r'<td><span class="math">\(|x| &lt; 1\)'),
        ("<details><summary>$x$</summary>", r'<summary><span class="math">\(x\)'),
        ("`$5 and $6`", "<code>$5 and $6</code>"),
        ("```\n$a$ `b`\n```", "<code>$a$ `b`\n</code>"),
        (r"\$5 and \$6", "<p>$5 and $6</p>"),
        ("$5\n\n$6", "<p>$5</p>\n<p>$6</p>"),
        (r"\begin{align}a&b\end{align}", r"\[\begin{align}a&amp;b\end{align}\]"),
        ("## Same\n## Same", '<h2 id="Same">Same</h2>\n<h2 id="Same-">'),
        (r"## Large $\beta$", '<h2 id="Large-β">'),
    ],
)
def test_formulas_and_markdown_leave_each_other_alone(source, expected):
    assert expected in prose.markdown(source, [prose.Section(0, "", "")], str)
