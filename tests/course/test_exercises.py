"""The textbook files, the exercises that are made from them, and `check-agent`."""

import ast
import json

import numpy as np
import pytest

import cartpole_core as lab
from cartpole_core import textbook
from cartpole_core.agents import dqn, ppo, reinforce
from cartpole_core.agents.common import equations
from cartpole_core.agents.registry import get_agent, new_agent
from cartpole_core.agents.yours import adapter
from cartpole_core.agents.yours.exercises import EXERCISES
from cartpole_core.cli.main import main
from cartpole_core.course.worked_cases import mark_functions
from cartpole_core.store import open_store
from cartpole_core.textbook import dqn as plain_dqn
from cartpole_core.textbook import ppo as plain_ppo
from cartpole_core.textbook import reinforce as plain_reinforce
from tests.course.mistakes import MISTAKES, plant


def by_speed(name):
    return pytest.param(name, marks=() if MISTAKES[name][3] else pytest.mark.slow)


@pytest.mark.parametrize("twin", EXERCISES)
def test_an_exercise_is_its_solution_without_the_key_functions(twin):
    exercise = EXERCISES[twin]
    assert 40 <= len(exercise.solution.splitlines()) <= 80
    assert 2 <= len(exercise.cases) <= 3
    pairs = zip(*(ast.parse(source).body for source in (exercise.solution, exercise.blanked)), strict=True)
    blanked = [(whole, left) for whole, left in pairs if ast.dump(whole) != ast.dump(left)]
    assert [left.name for _, left in blanked] == list(exercise.cases)
    assert all(ast.get_docstring(left) == ast.get_docstring(whole) is not None for whole, left in blanked)
    assert all(isinstance(left.body[1], ast.Raise) and len(left.body) == 2 for _, left in blanked)


def test_an_exercise_says_what_is_left_to_write(cli, capsys):
    assert "td_targets" in cli.text("new-agent", "mine", "--from", "dqn", "--exercise")
    assert main(["check-agent", "mine", "--json"]) == 1
    answer = json.loads(capsys.readouterr().out)
    assert (answer["passed"], answer["sentence"].count("is not written yet")) == (False, 3)


@pytest.mark.parametrize(
    "twin", [each if each == "cem" else pytest.param(each, marks=pytest.mark.slow) for each in EXERCISES]
)
def test_each_fast_agent_learns_as_its_plain_twin_does(cli, twin):
    cli.text("new-agent", "mine", "--from", twin)
    assert cli.json("check-agent", "mine")["passed"] is True
    assert open_store().library.entries(kinds=["draft", "training"]) == []


@pytest.mark.parametrize("name", list(map(by_speed, MISTAKES)))
def test_a_usual_mistake_is_caught_and_named(name):
    twin, *_, function = MISTAKES[name]
    plant(new_agent("mine", twin), name)
    passed, sentence = lab.check_agent("mine")
    assert not passed
    assert (f"{function} is wrong for" if function else "lower than luck explains") in sentence
    assert sentence.count("is wrong for") == bool(function)


def marked(twin, more):
    path = new_agent("mine", twin)
    path.write_text(path.read_text("utf-8") + more, "utf-8")
    return mark_functions(get_agent("mine"), EXERCISES[twin])


def test_a_mistake_comes_with_its_input():
    found = marked(
        "reinforce", "def discounted_returns(rewards, discount):\n    return np.cumsum(rewards[::-1])[::-1]\n"
    )
    assert found.mistakes == {
        "discounted_returns": "discounted_returns is wrong for a discount: with rewards=[1, 1, 1], discount=0.5, "
        "it gives [3, 2, 1], and should give [1.75, 1.5, 1]."
    }


def test_functions_that_raise_or_return_no_numbers_are_explained():
    found = marked(
        "dqn", "chance_of_right = lambda *_: 1 / 0\ntd_targets = lambda *_: None\nloss_slopes = lambda *_: {}\n"
    )
    said = " ".join(found.mistakes.values())
    assert all(each in said for each in ("ZeroDivisionError on line 61", "returns nothing", "a dict that is no array"))


def test_other_right_answers_are_right():
    elite = "lambda rules, returns, count: list(rules[returns >= sorted(returns)[-count]][::-1])"
    refit = "lambda *given, refit=refit: list(refit(*given))"
    assert marked("cem", f"elite_of = {elite}\nrefit = {refit}\ndel choose\n") == (
        ["elite_of", "refit"],
        ["choose"],
        {},
    )


def test_an_endless_function_is_ended(monkeypatch):
    monkeypatch.setattr(adapter, "_CALLS_SECONDS", 2)
    with pytest.raises(lab.LabError, match="endless loop"):
        marked("cem", "def refit(*_):\n    while True: pass\n")


def test_what_cannot_be_checked(cli):
    assert "Choose from: hill-climb" in cli.refusal("new-agent", "mine", "--from", "boxes")
    assert "--from" in cli.refusal("new-agent", "mine", "--exercise")
    assert "built-in" in cli.refusal("check-agent", "dqn")
    cli.text("new-agent", "mine")
    assert "FROM" in cli.refusal("check-agent", "mine")


def test_the_plain_equations_are_the_fast_ones():
    rng = np.random.default_rng(0)
    (a, b, c), flags, shares = rng.normal(size=(3, 30)), rng.random(30) < 0.3, rng.uniform(0.1, 0.9, 30)
    returns, standardised, pairs = np.zeros(30), a.copy(), np.column_stack([b, c])
    reinforce.discounted_returns(a, 0.9, returns)
    equations.standardise(standardised)
    rows = list(zip(a, b, c, map(bool, flags), shares, strict=True))
    for plain, fast in [
        (plain_reinforce.discounted_returns(a, 0.9), returns),
        (plain_reinforce.standardise(a), standardised),
        (
            plain_reinforce.loss_slopes(flags * 1, shares, a),
            [reinforce.policy_gradient_loss(int(f), p, x)[1] for x, _, _, f, p in rows],
        ),
        (plain_dqn.td_targets(a, pairs, flags, 0.9), [dqn.td_target(x, 0.9, max(y, z), f) for x, y, z, f, _ in rows]),
        (plain_ppo.td_errors(a, b, c, flags, 0.9), [equations.td_error(x, 0.9, z, f, y) for x, y, z, f, _ in rows]),
        (plain_ppo.clipped_slopes(2 * shares, a, 0.2), [ppo.clipped_objective(2 * p, x, 0.2)[1] for x, *_, p in rows]),
    ]:
        np.testing.assert_allclose(plain, fast)


def test_the_plain_networks_gradient():
    rng = np.random.default_rng(0)
    net, observations, slopes = (
        textbook.MLP([4, 5, 3, 2], textbook.fan_in, rng),
        rng.normal(size=(6, 4)),
        rng.normal(size=(6, 2)),
    )
    before = (net(observations) * slopes).sum()
    gradients = net.gradients(slopes)
    for parameter, gradient in zip(net.parameters, gradients, strict=True):
        parameter += 1e-7 * gradient
    rise = (net(observations) * slopes).sum() - before
    assert rise == pytest.approx(1e-7 * sum((each**2).sum() for each in gradients), rel=1e-4)
