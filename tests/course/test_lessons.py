"""Each lesson's experiment, and what its text claims about it."""

import os
import re
import subprocess

import pytest

from cartpole_core.agents.registry import BUILT_IN
from cartpole_core.analysis.notes import notes_on
from cartpole_core.course.examples import WORDS, words_captions, words_episode, worked_update
from cartpole_core.course.syllabus import MEASURES, all_lessons
from cartpole_core.program import NAME, program
from tests.harness import ROOT
from tests.helpers import history


class Result:
    def __init__(self, job):
        job.wait()
        self.history = history(job.id)

    def __getattr__(self, name):
        return MEASURES[name][1](self.history)


def about(value, expected):
    return value == pytest.approx(expected, rel=0.06)


def late_return(result):
    return sum(each["return"][-50:].mean() for each in result.history.episodes.values()) / result.seeds


CLAIMS = {
    "words": lambda left, coin: [about(left.test_mean, 9), about(coin.test_mean, 22)],
    "cartpole": lambda usual, wide: [about(usual.test_mean, 22), about(wide.test_mean, 30)],
    "rules": lambda away, towards, both: [
        about(away.test_mean, 9),
        about(towards.test_mean, 42),
        both.test_mean > 199.5,
    ],
    "guessing": lambda lucky, climbing, careful: [
        lucky.luckiest_score == 200,
        0.68 < lucky.solved / lucky.seeds < 0.82,
        climbing.solved / climbing.seeds < 0.5,
        careful.solved / careful.seeds >= 0.98,
    ],
    "tables": lambda with_spin, without: [with_spin.solved >= 9, without.solved <= 1],
    "functions": lambda coarse, middle, fine, network: [
        max(coarse.solved, fine.solved) <= 2,
        min(middle.solved, network.solved) >= 9,
    ],
    "policy-gradients": lambda far, near, none: [far.solved >= 9, late_return(none) < 35, late_return(near) > 50],
    "dqn": lambda frozen, without: [
        frozen.highest_value < 100 < frozen.last_test_mean,
        without.highest_value > 1e6,
        without.last_test_mean < 15,
    ],
    "ppo": lambda usual, hasty: [
        hasty.solved >= 13,
        usual.collapsed <= 2,
        hasty.collapsed >= 4,
        hasty.last_test_mean < usual.last_test_mean - 40,
    ],
    "models": lambda model, ppo: [
        15 < model.steps_to_solve < 45,
        model.episodes == 1,
        15_000 < ppo.steps_to_solve < 30_000,
    ],
    "value-iteration": lambda hopeful, wary: [hopeful.solved >= 9, wary.solved == 0, about(wary.test_mean, 9)],
    "imitation": lambda clone, well_shown, dagger: [
        clone.final_passes <= 3,
        dagger.final_passes >= 9,
        well_shown.last_test_mean > clone.last_test_mean + 30,
    ],
    "rewards": lambda sound, harsh: [
        sound.solved >= 7,
        harsh.test_mean < 1,
        "reward-misleads" in {note.key for note in notes_on(harsh.history)},
    ],
    "sparse-rewards": lambda shaped, sparse: [shaped.solved >= 8, sparse.solved < 5],
    "changing-worlds": lambda standard, varied: [
        min(standard.solved, varied.solved) >= 9,
        55 < standard.other_poles < 78,
        varied.other_poles > 88,
    ],
    "seeds": lambda result: [result.slowest > 5 * result.quickest],
    "your-agent": lambda climbing, reinforce, ppo: [
        15_000 < climbing.steps_to_solve < min(ppo.steps_to_solve, reinforce.steps_to_solve or 30_000, 20_000)
    ],
}


@pytest.mark.slow
@pytest.mark.parametrize("key", all_lessons())
def test_the_experiment_shows_what_the_lesson_claims(key):
    lesson = all_lessons()[key]
    claims = CLAIMS[key](*map(Result, lesson.run()))
    assert claims == [True] * len(claims)
    assert "$$" in lesson.text
    assert lesson.options[lesson.correct]
    assert all(each.startswith("def ") and len(each.splitlines()) <= 30 for each in lesson.listings.values())
    assert set(lesson.figures) <= set(MEASURES)


def test_every_agent_has_a_lesson():
    assert {agent for lesson in all_lessons().values() for agent in lesson.agents} == set(BUILT_IN)


def test_the_worked_q_update_adds_up():
    rows = worked_update("q-table").rows
    for _, _, before, goal, after in rows:
        assert float(after) == pytest.approx(0.9 * float(before) + 0.1 * float(goal.split("=")[1]), abs=0.02)
    assert rows[-1][3].endswith("= 1.00")


def test_the_worked_reinforce_update_goes_the_way_it_says():
    worked = worked_update("reinforce")
    assert [row[2] for row in worked.rows[-3:]] == ["2.97", "1.99", "1.00"]
    assert all(float(row[3]) < 0 and float(row[5]) < float(row[4]) for row in worked.rows[-3:])
    assert float(worked.after.split()[-1].rstrip(".")) > 0


def test_each_word_is_shown_on_every_frame():
    assert {len(words_captions(word)) for word in WORDS} == {words_episode().score + 1}


def means(key):
    demo = all_lessons()[key].demo
    return [next(iter(demo.trials(value).values())).mean for value in demo.stops]


@pytest.mark.parametrize("key", list(all_lessons())[1:])
def test_each_pictures_slider_matters(key):
    demo = all_lessons()[key].demo
    assert demo.start in demo.stops
    assert all(map(demo.setting.allows, demo.stops))
    assert min(means(key)) > 475 if key == "models" else max(means(key)) > 1.3 * min(means(key))


@pytest.mark.parametrize("key", ["cartpole", "guessing", "tables", "policy-gradients", "dqn", "ppo", "sparse-rewards"])
def test_the_pictures_that_promise_growth_grow(key):
    assert means(key)[-1] > 1.5 * means(key)[0]


def test_the_command_in_a_lesson_runs_without_an_installed_script(monkeypatch, home):
    monkeypatch.setenv("PATH", os.defpath)
    [line] = re.findall(r"```\n(.*)\n```", all_lessons()["your-agent"].text.replace(NAME, program()))
    subprocess.run(line, shell=True, check=True, cwd=ROOT)
    assert (home / "agents" / "mine.py").exists()
