"""How nbval runs the notebooks. This is at the root so that it covers their folders.

Solutions run with MFLIB_STRICT=1, under which a failed check raises, and nothing else
does. A cell that writes to stderr, as a warning does, fails.
"""

import gc
import tempfile

import pytest


def _is_cell(item):
    return item.path.suffix == ".ipynb"


def pytest_configure(config):
    gc.set_threshold(50_000)  # most figures then die young, which saves a tenth of the time
    if config.getoption("nbval_lax", False) or config.getoption("nbval", False):
        # A "python3" kernel in the user's home may belong to another environment.
        config.option.nbval_current_env = not config.option.nbval_kernel_name
        # Build the font cache now: a notebook that had to would say so on stderr.
        import matplotlib.font_manager  # noqa: F401


def pytest_itemcollected(item):
    if _is_cell(item):
        # With --dist loadgroup, a notebook's cells then share a worker, and so a kernel.
        item.add_marker(
            pytest.mark.xdist_group(f"{item.path.parent.name}/{item.path.stem}")
        )


def pytest_collection_modifyitems(items):
    # Or one core would finish a long test alone, with the others idle.
    items.sort(key=lambda item: not item.get_closest_marker("long"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_setup(item):
    # The kernel starts in the set-up of a notebook's first cell, and inherits this.
    with pytest.MonkeyPatch.context() as patch:
        if _is_cell(item):
            patch.delenv("MFLIB_STRICT", raising=False)
            if item.path.parent.name == "solutions":
                patch.setenv("MFLIB_STRICT", "1")
            # Kernels that share IPython's history file complain when it is locked.
            patch.setenv("IPYTHONDIR", _ipython_folder(item.config))
        return (yield)


_IPYTHON_FOLDER = pytest.StashKey[str]()


def _ipython_folder(config):
    if _IPYTHON_FOLDER not in config.stash:
        folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        config.add_cleanup(folder.cleanup)
        config.stash[_IPYTHON_FOLDER] = folder.name
    return config.stash[_IPYTHON_FOLDER]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    result = yield
    if _is_cell(item):
        for output in item.test_outputs:
            if output.get("name") == "stderr":
                item.raise_cell_error(f"Cell wrote to stderr:\n{output['text']}")
    return result
