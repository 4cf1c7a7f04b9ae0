"""Moves the controls of a demo, and finds what is wrong with the pictures."""

import hashlib
import warnings

import matplotlib as mpl
import numpy as np
from matplotlib.collections import Collection
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.quiver import Quiver

from mflib.view import Choice, Points, Text
from mflib.view.picture import render, renderer
from mflib.view.style import styled

OTHER_TEXT = r"It costs $5 and $6: a_b^c \frac <b>café</b> 猫 🙂"


def ends(demo):
    """(control, settings) for each control alone at each end; for a menu, every entry."""
    for name, control in demo.controls.items():
        values = control.values
        if isinstance(control, Text):
            values = ["", OTHER_TEXT]
        elif isinstance(control, Points):
            values = [*corners(control, demo.defaults[name])]
        elif not isinstance(control, Choice):
            values = [values[0], values[-1]]
        for value in values:
            if control.state(value) != control.state(demo.defaults[name]):
                yield name, demo.defaults | {name: value}


def corners(control, start):
    """The first point dragged as far as it goes, either way; and all on one spot."""
    far = [-start[0]] if control.box is None else control.box.T
    yield from (np.vstack([point, start[1:]]) for point in far)
    yield np.tile(start[0], (len(start), 1))


def combinations(demo, count, seed):
    """Random settings of all the controls at once, with the ends favoured."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        settings = dict(demo.defaults)
        for name, control in demo.controls.items():
            if isinstance(control, Points):
                z = rng.uniform(-1, 1, settings[name].shape)
                settings[name] = (
                    z / np.linalg.norm(z, axis=1, keepdims=True)
                    if control.box is None
                    else control.box.mean(axis=1) + z * np.ptp(control.box, axis=1) / 2
                )
            elif not isinstance(control, Text):
                index = rng.choice([0, -1, rng.integers(len(control.values))])
                settings[name] = control.values[index]
        yield settings


def sweep(demo):
    """Assert that every end and preset gives a sound picture, and every control matters."""
    drawn = {}

    def once(settings):
        key = repr(demo.state(settings))
        return drawn.get(key) or drawn.setdefault(key, examine(demo, settings))

    first, idle = once(demo.defaults), set(demo.controls)
    for name, settings in ends(demo):
        if once(settings) != first:
            idle.discard(name)
    assert not idle, f"{demo.name}: {sorted(idle)} change nothing in the plotted data"
    for settings in demo.presets.values():
        once(settings)
    if demo.controls:
        again = examine(demo, demo.defaults)
        assert again == first, f"{demo.name}: the same settings gave another picture"


def examine(demo, settings):
    """Draw one picture, assert that it is sound, and return a digest of its data."""
    where = f"{demo.name}({', '.join(f'{k}={v!r}' for k, v in settings.items())})"
    with warnings.catch_warnings(action="error"), styled():
        try:
            scene = demo.scene(settings)
            picture = render(scene)
        except Exception as error:
            raise AssertionError(f"{where} raised {error!r}") from error
        problems = [*_cut_off(scene.fig), *_escaped(scene, picture)]
    digest = hashlib.sha256(picture.data)
    for array in _plotted(scene.fig):
        if not np.isfinite(array).all():
            problems.append("a NaN or an infinity is plotted")
        digest.update(array.tobytes())
    assert not problems, f"{where}: {'; '.join(sorted(set(problems)))}"
    return digest.hexdigest()


def _plotted(fig):
    """The numbers behind every mark. Titles and labels are not among them."""
    for ax in fig.axes:
        for artist in [*ax.lines, *ax.collections, *ax.images, *ax.patches]:
            for array in _numbers(artist):
                if array is not None:
                    yield np.asarray(np.ma.getdata(array), dtype=float)


def _numbers(artist):
    if isinstance(artist, Line2D):
        return [artist.get_xydata()]
    if isinstance(artist, AxesImage):
        return [artist.get_array()]
    if isinstance(artist, Patch):
        return [artist.get_patch_transform().transform(artist.get_path().vertices)]
    assert isinstance(artist, Collection)
    arrays = [artist.get_offsets(), artist.get_array(), artist.get_facecolor()]
    arrays += [path.vertices for path in artist.get_paths()]
    arrays += [artist.get_sizes()] if hasattr(artist, "get_sizes") else []
    # A quiver hides its NaNs behind a mask.
    return arrays + ([np.where(artist.Umask, np.nan, 0)] if type(artist) is Quiver else [])


def _cut_off(fig):
    size = fig.bbox.size
    box = fig.get_tightbbox(renderer(*(round(pixels) for pixels in size)))
    width, height = fig.get_size_inches()
    over = {"left": -box.x0, "bottom": -box.y0, "right": box.x1 - width}
    for side, inches in (over | {"top": box.y1 - height}).items():
        if inches > 0.03:
            yield f"text is cut off by {inches:.2f} in at the {side} of the figure"


def _escaped(scene, picture):
    """Moving points stay within their axes in every frame, and so do scattered ones."""
    for layer in picture.spec["layers"]:
        if layer["kind"] == "points" and "globe" not in layer:
            left, top, width, height = layer["box"]
            xy = picture.array(layer["xy"]) - [left, top]
            outside = ((xy < -1) | (xy > [width + 1, height + 1])).any(axis=-1)
            if (outside & (picture.array(layer["size"]) > 0)).any():
                yield "moving points leave their axes"
    for ax in scene.fig.axes:
        for marks in ax.collections:
            if isinstance(marks, mpl.collections.PathCollection) and len(
                marks.get_offsets()
            ):
                xy = marks.get_offset_transform().transform(marks.get_offsets())
                if ((xy < ax.bbox.min - 2) | (xy > ax.bbox.max + 2)).any():
                    yield "scattered points lie outside their axes"
