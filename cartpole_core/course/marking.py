"""Marking hand-ins to a challenge. No figure in a bundle is believed: its recipe is trained again here."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cartpole_core.agents.registry import BUILT_IN
from cartpole_core.course.attempts import graded
from cartpole_core.course.challenges import Challenge, get_challenge, read_challenge
from cartpole_core.errors import LabError
from cartpole_core.exchange.bundle import claims_in
from cartpole_core.exchange.csv_out import table_csv
from cartpole_core.exchange.formats import Format, format_of
from cartpole_core.exchange.importing import read_files
from cartpole_core.exchange.retesting import tested_model
from cartpole_core.experiments.kinds import Trained
from cartpole_core.experiments.recipes import Recipe, in_words
from cartpole_core.experiments.streams import fresh_seeds
from cartpole_core.home import secret
from cartpole_core.jobs.setups import checked_again, choices_in
from cartpole_core.jobs.training import start
from cartpole_core.policies.forms import Policy, from_bytes
from cartpole_core.store import open_store

MOST_SECONDS = 300  # of training, for one hand-in
_NOT_RETRAINED = (
    "Not retrained: it is the student's own code, so its policies may have been typed in. Read its agent.txt."
)


class HandIn(NamedTuple):
    recipe: Recipe
    policies: list[Policy]  # the kept ones, of a student's own agent
    signs: set[str]  # Two hand-ins that share one are copies.


class Mark(NamedTuple):
    file: str
    passed: bool = False
    on_par: bool = False
    figure: float | None = None
    retrained: bool = False
    same_as: str = ""
    problem: str = ""
    note: str = ""
    agent: str = ""
    choices: str = ""


def challenge_named(name: str) -> Challenge:
    path = Path(name).expanduser()
    return read_challenge(path.stem, path) if path.suffix == ".toml" or path.is_file() else get_challenge(name)


def _hand_in(path: Path) -> HandIn:
    if path.is_dir():
        raise LabError("It is a folder. Name the bundles in it.")
    [file] = read_files([path])
    if (kind := format_of(path, file.data)) is not Format.BUNDLE:
        raise LabError(f"It is {kind.value}, and not a bundle.")
    (experiment, runs), *others = claims_in(file.data)
    if others or not isinstance(experiment, Trained):
        raise LabError("A hand-in is a bundle of exactly one trained experiment.")
    signs, policies = {experiment.id}, []  # An id is random, and survives renaming and exporting again.
    if experiment.recipe.agent not in BUILT_IN:
        kept = [run.policies.get(run.result.kept_step or 0) for run in runs]
        if None in kept:
            raise LabError("Some of its seeds have no policy.")
        policies = [from_bytes(each or b"") for each in kept]
        signs.add(hashlib.sha256(b"".join(filter(None, kept))).hexdigest())
    return HandIn(experiment.recipe, policies, signs)


class _Marker:
    def __init__(self, challenge: Challenge) -> None:
        self._challenge, self._figures = challenge, dict[str, float | None]()
        # The same for every hand-in, and no student can know them.
        self._seeds = fresh_seeds([secret(), challenge.identity], [], challenge.seeds)

    def mark(self, file: str, hand_in: HandIn) -> Mark:
        recipe, is_retrained = hand_in.recipe, not hand_in.policies
        row = Mark(file, agent=recipe.agent, choices=" ".join(in_words(choices_in(recipe))))
        try:
            figure = self._retrained(recipe) if is_retrained else self._tested(recipe, hand_in.policies)
        except LabError as error:
            return row._replace(problem=str(error))
        _, passed, on_par = graded(self._challenge, figure)
        note = "" if is_retrained else _NOT_RETRAINED
        return row._replace(passed=passed, on_par=on_par, figure=figure, retrained=is_retrained, note=note)

    def _hold_to_the_rules(self, recipe: Recipe) -> None:
        if broken := self._challenge.broken_rule(recipe):
            raise LabError(broken)

    def _retrained(self, claimed: Recipe) -> float | None:
        self._hold_to_the_rules(recipe := checked_again(claimed))
        if (key := json.dumps(replace(recipe, preset=None).to_json())) not in self._figures:
            store, job = open_store(), start(recipe, self._seeds, is_draft=True)
            try:
                while not job.wait(1):
                    if sum(run.seconds for run in store.experiments.get(job.id).runs) > MOST_SECONDS:
                        raise LabError(f"Its training was given up after {MOST_SECONDS} seconds.")
                self._figures[key] = self._challenge.measured.of(store.experiments.get(job.id), self._challenge.map)
            finally:
                store.library.drop_drafts([job.id])
        return self._figures[key]

    def _tested(self, recipe: Recipe, policies: list[Policy]) -> float | None:
        challenge, store = self._challenge, open_store()
        if not challenge.frees("agent"):
            raise LabError(f"“{challenge.title}” does not let you change agent.")
        first = challenge.setup_of(challenge.first_link).recipe
        self._hold_to_the_rules(replace(recipe, agent=first.agent, settings=first.settings, judge=first.judge))
        if challenge.measure == "steps-to-solve":
            raise LabError("Not retrained: it is the student's own code, so its steps to solve cannot be checked.")
        by_seed = {seed: policies[place % len(policies)] for place, seed in enumerate(self._seeds)}
        [key] = store.experiments.add([tested_model("A hand-in", recipe.task, recipe.judge, "", by_seed)])
        try:
            return challenge.measured.of(store.experiments.get(key), challenge.map)
        finally:
            store.library.set_deleted([key], True)
            store.library.erase([key])


def marks_for(challenge: Challenge, paths: Sequence[Path]) -> Iterator[Mark]:
    """One for each file, in order. A file that cannot be marked costs only its own."""
    marker, read = _Marker(challenge), dict[str, HandIn | LabError]()
    for path in paths:
        try:
            read[str(path)] = _hand_in(path)
        except LabError as error:
            read[str(path)] = error
    signs = {file: each.signs for file, each in read.items() if isinstance(each, HandIn)}
    for file, each in read.items():
        if isinstance(each, LabError):
            yield Mark(file, problem=str(each))
        else:
            copies = [other for other in signs if other != file and signs[other] & each.signs]
            yield marker.mark(file, each)._replace(same_as="; ".join(copies))


def as_csv(marks: Sequence[Mark]) -> bytes:
    return table_csv({name: [getattr(each, name) for each in marks] for name in Mark._fields})
