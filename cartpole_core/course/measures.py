"""The one figure by which a challenge is marked."""

from collections.abc import Callable, Mapping
from statistics import fmean
from typing import NamedTuple

from cartpole_core.analysis.stress import StressMap
from cartpole_core.analysis.verdict import verdict_of
from cartpole_core.experiments.kinds import Experiment
from cartpole_core.policies.forms import from_bytes
from cartpole_core.store import open_store

MAP_EPISODES = 20


class Measure(NamedTuple):
    aim: str  # with a place for the mark
    outcome: str  # with a place for the figure
    of: Callable[[Experiment, Mapping[str, object]], float | None]  # given the challenge's map
    form: str
    sign: int = 1  # -1 if lower is better

    def reaches(self, figure: float | None, mark: float) -> bool:
        return figure is not None and self.sign * (figure - mark) >= 0

    def text(self, figure: float) -> str:
        return format(figure, self.form).replace(".0", "")


def map_share(experiment: Experiment, vary: Mapping[str, object]) -> float:
    """The share of a stress map that a seed's kept policy passes, as a mean over seeds. A failed one has none."""
    recipe, shares = experiment.recipe, []
    for run in (each for each in experiment.runs if each.status != "failed"):
        policy = from_bytes(open_store().runs.kept_policy(experiment, run.seed))
        (study := StressMap(policy, recipe.task, recipe.samples, run.seed, vary, MAP_EPISODES)).work()
        shares.append(study.share_passed)
    return fmean(shares + [0] * (len(experiment.runs) - len(shares)))


MEASURES = {
    "test-mean": Measure(
        "reach a mean test score of {}", "Its mean test score is {}", lambda each, _: verdict_of(each).test_mean, ",.1f"
    ),
    "steps-to-solve": Measure(
        "solve it within {} steps, on the median seed",
        "The median seed solved it in {} steps",
        lambda each, _: verdict_of(each).steps_to_solve,
        ",.0f",
        -1,
    ),
    "map-share": Measure("pass {} of a stress map", "It passes {} of the map", map_share, ".1%"),
}
