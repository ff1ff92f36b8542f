"""Comparing experiments: a table, a ranking, and three questions about the best two."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from statistics import fmean
from typing import Any, NamedTuple

from cartpole_core.analysis import markup, questions, statistics
from cartpole_core.analysis.questions import Side, common_cut, learning_runs, side_of
from cartpole_core.analysis.statistics import Interval
from cartpole_core.analysis.verdict import as_text, median_steps_to_solve
from cartpole_core.errors import LabError
from cartpole_core.experiments.kinds import Experiment, History
from cartpole_core.limits import MAX_COMPARED

COLUMNS = (
    "Experiment",
    "Judged",
    "Seeds solved",
    "Chance of solving",
    "Typical test score",
    "Typical steps to solve",
    "Lost it after passing",
    "Learns sooner than the leader",
)
COLUMNS_MEAN = (
    "Brackets give the range in which the true figure probably lies (a 95% interval); more seeds narrow it. "
    "The typical score is the mean of the middle half of the seeds, and has a range from eight seeds up. "
    "The typical steps are the median seed's: unsolved seeds count as slowest, and failed ones score 0. "
    "Of the seeds that ever passed validation, those lost it, or collapsed, whose score later fell below half. "
    "The last column sets each of its seeds against each of the leader's."
)


_NOT_TRAINED_HERE = "a saved model, with no training to compare"


class Row(NamedTuple):
    id: str
    name: str
    rank: int | None
    not_ranked_because: str | None
    judge: str | None
    seeds: int
    left_out: int  # seeds that were never tested
    solved: int
    solve_interval: Interval | None
    test_iqm: float | None
    test_interval: Interval | None
    all_equal: bool
    steps_to_solve: float | None
    passed: int
    collapsed: int
    beats: dict[str, float]  # by id: how often one of its seeds learns sooner than one of that


class Comparison(NamedTuple):
    rows: list[Row]  # in order of rank
    sentences: list[str]
    answers: dict[str, dict[str, Any]]  # by question: its p-value, and the id of any winner

    def __repr__(self) -> str:
        return f"<Comparison: {self.sentence}>"

    def _repr_html_(self) -> str:
        return markup.tag("b", self.sentence) + markup.table(COLUMNS, self.cells())

    @property
    def sentence(self) -> str:
        return " ".join(self.sentences)

    @property
    def differences(self) -> list[str]:
        return [question for question, answer in self.answers.items() if answer["winner"]]

    @property
    def is_different(self) -> bool:
        return bool(self.differences)

    @property
    def p_value(self) -> float | None:
        return min((answer["p_value"] for answer in self.answers.values()), default=None)

    @property
    def ranked(self) -> list[str]:
        return [row.id for row in self.rows if row.rank]

    def document(self) -> dict[str, Any]:
        return {
            "sentence": self.sentence,
            "different": self.is_different,
            "differences": self.differences,
            "questions": self.answers,
            "p_value": self.p_value,
            "ranking": self.ranked,
            "experiments": [row._asdict() for row in self.rows],
        }

    def cells(self) -> list[list[str]]:
        """The table under COLUMNS, as the page, the command and the report all show it."""
        return [_cells(row, self.rows[0].id) for row in self.rows]


def distinct_names(experiments: Sequence[Experiment]) -> dict[str, str]:
    uses = Counter(each.name for each in experiments)
    return {each.id: each.name + (f" ({each.id})" if uses[each.name] > 1 else "") for each in experiments}


def _obstacle(experiment: Experiment) -> str | None:
    if experiment.kind == "log":
        return "an imported log"
    if experiment.kind == "model":
        return _NOT_TRAINED_HERE
    if experiment.is_live:
        return "still training"
    if experiment.is_flagged:
        return "its stored scores did not hold when tested"
    # Those that are tested first are the quick ones, so without the rest they would flatter it.
    if not experiment.counted or any(run.counted_mean is None and not run.never_started for run in experiment.runs):
        return "unfinished"
    return None


def _obstacles(experiments: Sequence[Experiment]) -> dict[str, str | None]:
    """Why each cannot be ranked. Only those on the commonest task can."""
    found = {each.id: _obstacle(each) for each in experiments}
    tasks = Counter(each.recipe.task for each in experiments if not found[each.id]).most_common(1)
    for each in experiments:
        if not found[each.id] and each.recipe.task != tasks[0][0]:
            found[each.id] = "a different task"
    return found


def _row(history: History, name: str, rank: int | None, obstacle: str | None, beats: dict[str, float]) -> Row:
    experiment, side = history.experiment, side_of(history)
    runs = learning_runs(experiment)
    scores = [run.counted_mean or 0.0 for run in runs]
    has_figures = bool(runs) and not experiment.is_live
    is_log = experiment.kind == "log"
    return Row(
        experiment.id,
        name,
        rank,
        obstacle,
        None if is_log else experiment.recipe.judge,
        len(runs) if has_figures else len(experiment.runs),
        len(experiment.runs) - len(runs) if has_figures else 0,
        experiment.solved,
        statistics.wilson_interval(experiment.solved, len(runs)) if has_figures else None,
        float(statistics.interquartile_mean(scores)) if has_figures else None,
        statistics.bootstrap_interval(scores) if has_figures else None,
        has_figures and len(scores) > 1 and min(scores) == max(scores),
        median_steps_to_solve(runs),
        side.passed,
        side.collapsed,
        beats,
    )


def _cells(row: Row, leader: str) -> list[str]:
    name = f"{row.rank}. {row.name}" if row.rank else f"{row.name} (not ranked: {row.not_ranked_because})"
    if row.solve_interval is None:
        return [name, *["–"] * (len(COLUMNS) - 1)]
    score = f"all {row.test_iqm:g}" if row.all_equal else as_text(row.test_iqm)
    if row.test_interval:
        score += " ({:.1f} to {:.1f})".format(*row.test_interval)
    if row.not_ranked_because == _NOT_TRAINED_HERE:
        return [name, str(row.judge), f"{row.solved:,} of {row.seeds:,}", "–", score, "–", "–", "–"]
    return [
        name,
        str(row.judge),
        f"{row.solved:,} of {row.seeds:,}" + (f" ({row.left_out:,} left out)" if row.left_out else ""),
        "{:.0%} ({:.0%} to {:.0%})".format(row.solved / row.seeds, *row.solve_interval),
        score,
        as_text(row.steps_to_solve, 0)
        if row.steps_to_solve is not None
        else "too few solved"
        if row.solved
        else "never",
        f"{row.collapsed:,} of {row.passed:,}" if row.passed else "–",
        f"{row.beats[leader]:.0%} of the time" if leader in row.beats else "–",
    ]


def compare(histories: Sequence[History]) -> Comparison:
    """The questions set the leader against the runner-up. Asking them of every pair would invite flukes."""
    by_id = {history.experiment.id: history for history in histories}
    experiments = [history.experiment for history in by_id.values()]
    if len(experiments) > MAX_COMPARED:
        raise LabError(f"That is {len(experiments):,} experiments, and at most {MAX_COMPARED} can be compared.")
    if sweeps := [each.id for each in experiments if each.kind == "sweep"]:
        raise LabError(f"{sweeps[0]} is a sweep, which compares its own cells. Open it under Tune.")
    names, obstacles = distinct_names(experiments), _obstacles(experiments)
    ranked = [each for each in by_id if not obstacles[each]]
    if len(ranked) == 1 and len(by_id) > 1:
        obstacles[ranked.pop()] = "nothing to set it against"

    @cache
    def side(key: str, cut: int | None) -> Side:
        return side_of(by_id[key], cut)

    beats: dict[str, dict[str, float]] = {each: {} for each in by_id}
    for place, a in enumerate(ranked):
        for b in ranked[:place]:
            cut = common_cut(by_id[a].experiment, by_id[b].experiment)
            beats[a][b] = statistics.chance_of_beating(side(a, cut).standings, side(b, cut).standings)
            beats[b][a] = 1 - beats[a][b]
    ranked.sort(key=lambda each: -fmean(beats[each].values() or [0]))
    answers, sentences = {}, ["A ranking needs two finished experiments on the same task."]
    if len(pair := ranked[:2]) == 2:
        cut = common_cut(*(by_id[each].experiment for each in pair))
        sides = [side(each, cut) for each in pair]
        found = questions.answers(*sides)
        sentences = questions.sentences(found, sides, [names[each] for each in pair], cut)
        answers = {
            each.question: {"p_value": each.p_value, "winner": None if each.winner is None else pair[each.winner]}
            for each in found
        }
        if answers["solves"]["winner"] == pair[1]:  # Solving comes before solving soon.
            ranked[:2] = pair[::-1]
    elif "a different task" in obstacles.values():
        sentences = ["These experiments are on different tasks, so they are not ranked."]
    ranks = {each: place for place, each in enumerate(ranked, 1)}
    rows = [
        _row(by_id[each], names[each], ranks.get(each), obstacles[each], beats[each])
        for each in dict.fromkeys([*ranked, *by_id])
    ]
    return Comparison(rows, sentences, answers)
