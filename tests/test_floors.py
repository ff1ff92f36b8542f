"""Imports point down only, as docs/architecture.md lays out."""

import ast

import pytest

from tests.harness import ROOT

FLOORS = [
    {"cores"},
    {"errors", "limits", "home", "program", "visitors", "__version__"},
    {"settings", "jit", "kernels"},
    {"world"},
    {"nn"},
    {"policies"},
    {"textbook"},
    {"agents"},
    {"experiments"},
    {"store"},
    {"jobs"},
    {"analysis"},
    {"charts"},
    {"sweeps", "exchange"},
    {"course", "api"},
    {"server"},
    {"ui", "cli"},
    {"__init__", "__main__"},
]
HEIGHTS = {name: height for height, names in enumerate(FLOORS) for name in names}
PACKAGE = ROOT / "cartpole_core"


def imports_of(source):
    """Every dotted name that a module imports, however it is spelled."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "a relative import would hide its floor"
            yield from (f"{node.module}.{each.name}" for each in node.names)


def reaches_up(part, source):
    ours = [name.split(".") for name in imports_of(source) if name.split(".")[0] == "cartpole_core"]
    return [name for name in ours if HEIGHTS.get([*name, "__init__"][1], len(FLOORS)) > HEIGHTS[part]]


@pytest.mark.parametrize(
    "line",
    [
        "from cartpole_core import ui",
        "import cartpole_core.ui.live",
        "import cartpole_core",
        "from cartpole_core import act",
    ],
)
def test_no_spelling_hides_an_import(line):
    assert reaches_up("errors", line)


def test_imports_point_down_and_each_library_stays_on_its_floor():
    for path in PACKAGE.rglob("*.py"):
        part, source = path.relative_to(PACKAGE).parts[0].removesuffix(".py"), path.read_text("utf-8")
        libraries = {name.split(".")[0] for name in imports_of(source)}
        assert reaches_up(part, source) == [], path
        assert "streamlit" not in libraries or part == "ui" or path.name == "launch.py", path
        assert path.parent.name != "views" or not ("streamlit" in libraries or "ui.widgets" in source), path
        assert part == "store" or not ("sqlite3" in libraries or ".execute" in source), path
        assert "concurrent" not in libraries, f"{path}: all parallel work goes through the pool"
    for page in (ROOT / "pages").glob("*.py"):
        assert not {"sqlite3", "time", "numpy"} & set(imports_of(page.read_text("utf-8")))
