"""Marking an attempt at a challenge, and remembering the best."""

import threading
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from cartpole_core.analysis.wording import physics_in_words
from cartpole_core.course.challenges import Challenge
from cartpole_core.errors import LabError
from cartpole_core.exchange.links import link_of
from cartpole_core.experiments.kinds import Experiment, Imported
from cartpole_core.jobs.setups import Setup
from cartpole_core.jobs.stored_job import StoredJob
from cartpole_core.settings import as_list
from cartpole_core.store import open_store
from cartpole_core.store.bests import Best
from cartpole_core.visitors import Visitor, current_visitor


class Result(NamedTuple):
    figure: float | None
    passes: bool
    is_on_par: bool


def goal_in_words(challenge: Challenge) -> str:
    measured = challenge.measured
    ends = {name: sorted(map(float, as_list(values))) for name, values in challenge.map.items()}  # type: ignore[arg-type]
    over = " and ".join(f"{physics_in_words({name: each[0]})} to {each[-1]:g}" for name, each in ends.items())
    return (
        f"To pass, {measured.aim.format(measured.text(challenge.mark))}{over and f' over {over}'}. "
        f"Par is {measured.text(challenge.par)}. You get {challenge.seeds} fresh seeds of {challenge.budget:,} steps."
    )


def _record_of(challenge: Challenge, visitor: Visitor | None) -> str:
    return f"{challenge.identity} {visitor.id}" if visitor else challenge.identity


def best_of(challenge: Challenge) -> Best | None:
    return open_store().bests.of(_record_of(challenge, current_visitor()))


def graded(challenge: Challenge, figure: float | None) -> Result:
    return Result(figure, *(challenge.measured.reaches(figure, mark) for mark in (challenge.mark, challenge.par)))


@lru_cache(maxsize=256)
def _marked(challenge: Challenge, experiment_id: str) -> Result:
    experiment, measured = open_store().experiments.get(experiment_id), challenge.measured
    if (figure := measured.of(experiment, challenge.map)) is not None:
        link = link_of(Setup(experiment.recipe, range(1)))
        link.pop("seeds")
        open_store().bests.offer(_record_of(challenge, experiment.owner), Best(figure, link), measured.sign)
    return graded(challenge, figure)


def result_of(challenge: Challenge, experiment: Experiment) -> Result | None:
    """None unless it was trained here to the end, within the rules and on its own fresh seeds."""
    is_whole = experiment.status == "finished" and not isinstance(experiment, Imported)
    is_attempt = is_whole and challenge.admits(Setup(experiment.recipe, experiment.seeds))
    return _marked(challenge, experiment.id) if is_attempt else None


def mark_when_done(challenge: Challenge, job: StoredJob) -> None:
    """So that an attempt counts even if its visitor has left the page."""

    def mark() -> None:
        with suppress(LabError):  # A draft may be erased meanwhile.
            job.wait()
            result_of(challenge, open_store().experiments.get(job.id))

    threading.Thread(target=mark, daemon=True).start()
