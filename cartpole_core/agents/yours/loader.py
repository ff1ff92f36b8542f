"""Writing and reading the file of a user's agent.

This process never runs it. It reads the settings from the source, and `adapter` runs it.
"""

import ast
import re
from functools import lru_cache, partial
from importlib.resources import files
from pathlib import Path
from typing import Any

from cartpole_core.agents.contract import Agent
from cartpole_core.agents.yours.adapter import Code, learn_in_child
from cartpole_core.agents.yours.declarations import checked_setting, declaration
from cartpole_core.agents.yours.exercises import exercise_of
from cartpole_core.agents.yours.folder import agents_folder, helpers_of, outline_of
from cartpole_core.errors import LabError
from cartpole_core.limits import MAX_STEPS
from cartpole_core.settings import Setting

DEFAULT_BUDGET = 50_000
_EXAMPLES = {"SETTINGS": '{"rate": {"default": 0.1, "low": 0, "high": 1}}', "BUDGET": "50_000", "FROM": '"dqn"'}


def write_starter(key: str, twin: str | None = None, is_exercise: bool = False) -> Path:
    """The starter or, with `twin`, that agent's textbook form."""
    if twin is None and is_exercise:
        raise LabError("An exercise needs its algorithm.", "Name it with --from, such as --from reinforce.")
    if twin is None:
        source = (files(__package__) / "starter.txt").read_text("utf-8")
    else:
        source = exercise_of(twin).blanked if is_exercise else exercise_of(twin).solution
    if not re.fullmatch(r"\w[\w-]{0,39}", key):
        raise LabError(f"An agent's key is up to 40 letters, digits, dashes and underscores, not {key[:60]!r}.")
    path = agents_folder() / f"{key}.py"
    if path.exists():
        raise LabError(f"{path} already exists. Edit it, or choose another key.")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source, "utf-8")
    except OSError as error:
        raise LabError(f"Cannot write {path}: {error.strerror}.") from error
    return path


def read_agent(path: Path) -> Agent:
    try:
        return agent_from(path, path.read_bytes(), helpers_of(path))
    except OSError as error:
        raise LabError(f"Cannot read {path}: {error.strerror}.") from error


@lru_cache(maxsize=64)
def agent_from(path: Path, source: bytes, helpers: tuple[bytes, ...] = ()) -> Agent:
    summary, budget, settings, problem = "", DEFAULT_BUDGET, {}, None
    line, exercise, outlines = 1, None, [outline_of(each) for each in (source, *helpers)]
    is_script = any(each.reports for each in outlines) and not outlines[0].has_learn
    uses_torch = any(name.partition(".")[0] == "torch" for each in outlines for name in each.imports)
    try:
        module = ast.parse(source)
        summary = (ast.get_docstring(module) or "").partition("\n")[0]
        for name, node in _constants(module):
            line = node.lineno
            if name == "BUDGET":
                declared = Setting("", "", 1, MAX_STEPS, name=name, kind=int)
                budget = int(declared.check(_literal(node, name, int | float)))
            elif name == "FROM":
                exercise = exercise_of(_literal(node, name, str))
            else:
                settings = _literal(node, name, dict)
                settings = {key: checked_setting(key, settings[key], place) for place, key in enumerate(settings)}
    except SyntaxError as error:
        problem = f"{path}, line {error.lineno or 1}: SyntaxError: {error.msg}."
    except (LabError, ValueError) as error:
        problem = f"{path}, line {line}: {error}"
    return Agent(
        path.stem,
        path.stem,
        summary or "An agent of your own.",
        declaration({} if problem else settings),
        partial(learn_in_child, Code(path, source, str(path), is_script, uses_torch)),
        budget,
        your_source=b"\n\n# ---- A file that it imports ----\n\n".join([source, *helpers]) or b"\n",
        problem=problem,
        twin=exercise.agent if exercise else None,
        learns_chances=bool(exercise and exercise.learns_chances),
    )


def _constants(module: ast.Module) -> list[tuple[str, ast.expr]]:
    found = []
    for node in module.body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(target, ast.Name) and target.id in _EXAMPLES:
                found.append((target.id, node.value))
    return found


def _literal(node: ast.expr, name: str, kind: Any) -> Any:
    try:
        value = ast.literal_eval(node)
    except (ValueError, TypeError):
        value = None
    if not isinstance(value, kind):
        raise LabError(f"{name} must be written out in plain values, like {name} = {_EXAMPLES[name]}.")
    return value
