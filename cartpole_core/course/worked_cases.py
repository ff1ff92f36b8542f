"""Trying the key functions of a student's file on small cases, against the textbook file's own."""

import inspect
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from cartpole_core.agents.contract import Agent
from cartpole_core.agents.yours.adapter import Code, call_in_child
from cartpole_core.agents.yours.calls import Answer, answer_to
from cartpole_core.agents.yours.exercises import IN_ANY_ORDER, Exercise
from cartpole_core.agents.yours.folder import agent_files


class Marked(NamedTuple):
    """By function."""

    right: list[str]
    missing: list[str]
    mistakes: dict[str, str]  # a sentence on the first case that it gets wrong


def _text(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_text, value))}]"
    return str(value) if isinstance(value, bool) else f"{value + 0:.4g}"


def _is_same(name: str, given: list[Any], wanted: list[Any]) -> bool:
    if len(given) == 1 < len(wanted) and isinstance(given[0], list):  # A list unpacks as a tuple does.
        given = given[0]
    if [np.shape(each) for each in given] != [np.shape(each) for each in wanted]:
        return False
    if name in IN_ANY_ORDER:
        given, wanted = [sorted(each) for each in given], [sorted(each) for each in wanted]
    return all(np.allclose(*pair, rtol=1e-4, atol=1e-4) for pair in zip(given, wanted, strict=True))


def _mistake(solution: Any, name: str, about: str, arguments: tuple[Any, ...], answer: Answer) -> str | None:
    if answer.kind == "unwritten":
        return f"{name} is not written yet."
    wanted = answer_to(solution, name, arguments).content
    if answer.kind == "numbers" and _is_same(name, answer.content, wanted):
        return None
    names = inspect.signature(getattr(solution, name)).parameters
    call = ", ".join(f"{each}={_text(value)}" for each, value in zip(names, arguments, strict=True))
    did = answer.content if answer.kind == "fault" else f"gives {' and '.join(map(_text, answer.content))}"
    return f"{name} is wrong for {about}: with {call}, it {did}, and should give {' and '.join(map(_text, wanted))}."


def mark_functions(agent: Agent, exercise: Exercise) -> Marked:
    cases = [(name, *case) for name, each in exercise.cases.items() for case in each]
    path = agent_files()[agent.key]
    answers = call_in_child(Code(path, path.read_bytes(), str(path)), [(name, given) for name, _, given in cases])
    solution = import_module(f"cartpole_core.textbook.{exercise.module}")
    missing, mistakes = set(), dict[str, str]()
    for (name, about, arguments), answer in zip(cases, answers, strict=True):
        if answer.kind == "missing":
            missing.add(name)
        elif mistake := _mistake(solution, name, about, arguments, answer):
            mistakes.setdefault(name, mistake)
    return Marked([name for name in exercise.cases if name not in {*missing, *mistakes}], sorted(missing), mistakes)
