"""Statistics over seeds. The arithmetic is SciPy's."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy  # It loads `stats`, which takes half a second, only when that is used.

SIGNIFICANCE = 0.05
FEWEST_FOR_BOOTSTRAP = 8  # With fewer, a bootstrap's interval is far too narrow.

Interval = tuple[float, float]
# Any numbers, or tuples of them, that sort the runs best first.
Standings = Sequence[Any]


def wilson_interval(successes: int, trials: int) -> Interval:
    low, high = scipy.stats.binomtest(successes, trials).proportion_ci(method="wilson")
    return float(low), float(high)


def interquartile_mean(scores: Any, axis: int = -1) -> Any:
    """The mean of the middle half, as in Agarwal et al. (2021)."""
    return scipy.stats.trim_mean(scores, 0.25, axis=axis)


def bootstrap_interval(scores: Sequence[float]) -> Interval | None:
    """95% for the interquartile mean, by percentiles. None where it would mislead."""
    if len(scores) < FEWEST_FOR_BOOTSTRAP or min(scores) == max(scores):
        return None
    low, high = scipy.stats.bootstrap(
        (scores,), interquartile_mean, n_resamples=2000, batch=500, method="percentile", rng=np.random.default_rng(0)
    ).confidence_interval
    return float(low), float(high)


def share_test(a: tuple[int, int], b: tuple[int, int]) -> tuple[float, bool]:
    """Fisher's exact test of two (successes, trials), two-sided. Also whether `a` has the larger share."""
    result = scipy.stats.fisher_exact([(successes, trials - successes) for successes, trials in (a, b)])
    return float(result.pvalue), a[0] * b[1] > b[0] * a[1]


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's (1979) correction: the chance that any of these is a false alarm stays within the level."""
    order = np.argsort(p_values)
    corrected = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1)[np.argsort(order)].tolist()


def _ranks(a: Standings, b: Standings) -> tuple[np.ndarray, np.ndarray]:
    order = {standing: place for place, standing in enumerate(sorted({*a, *b}))}
    ranks = scipy.stats.rankdata([order[standing] for standing in (*a, *b)])
    return ranks[: len(a)], ranks[len(a) :]


def chance_of_beating(a: Standings, b: Standings) -> float:
    """How often a seed of `a` does better than one of `b`; a tie counts half. Mann-Whitney's U."""
    return float((_ranks(a, b)[1].sum() - len(b) * (len(b) + 1) / 2) / (len(a) * len(b)))


def rank_test(a: Standings, b: Standings) -> float:
    """The two-sided p-value of a permutation test of ranks. Exact for few seeds, ties included."""
    if min(len(a), len(b)) < 2:
        return 1.0
    result = scipy.stats.permutation_test(
        _ranks(a, b),
        lambda first, _, axis: first.sum(axis=axis),
        vectorized=True,
        n_resamples=4999,
        batch=1000,
        rng=np.random.default_rng(0),
    )
    return float(result.pvalue)
