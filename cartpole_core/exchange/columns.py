"""What a column's name says that it holds. The patterns are for names made `normal`."""

import re

from cartpole_core.experiments.kinds import Point

POINT_COLUMN = "point_is"  # in which our own CSV says what each row is

# Tools that log many figures of the return: their usual curve, and its steps.
KNOWN_LOGS = (
    ("Stable-Baselines3's log", "rollout/ep_rew_mean", "time/total_timesteps"),
    ("RLlib's log", "env_runners/episode_return_mean", "num_env_steps_sampled_lifetime"),
    ("RLlib's log", "episode_reward_mean", "timesteps_total"),
    ("Spinning Up's log", "averageepret", "totalenvinteracts"),
    ("A log of Berkeley's homework", "averagereturn", "timestepssofar"),
)

RETURN = re.compile(r"rew(?!r)|return|score|^r$|ep_?rets?(?![a-z])")
SPREAD = re.compile(r"__m(in|ax)$|std|_step$")
EXTREME = re.compile(r"(?<![a-z])(max|min|best|worst)")
OTHER_METRIC = re.compile(r"tag[-_]|loss|entropy|fps|_kl|len(gth|_mean)|learning_rate|epsilon|explor|variance|clip")
EPISODE_NUMBER = re.compile(r"^(.*/|i_|n_|num_|total_)?(ep|episodes?)(_?(number|num|no|id|idx|index|total|#))?$")
RUN_NUMBER = re.compile(r"^(random_seed|trial|run|rep|repeat|repetition|replicate)(_?(number|num|no|id|#))?$")
ROW_KIND = re.compile(r"^(type|phase|mode|split|algo|algorithm|agent|method)$")  # Each kind is a curve of its own.
LENGTH = re.compile(r"^(l|length|lengths|(ep|episode)_?(len|lengths?|steps)|steps_per_episode)$")
STEPS = re.compile(r"step|frame|interact|transition|samples")
NOT_STEPS = re.compile(
    r"(?<![a-z])(per|max|min|mean|avg)(?![a-z])|this|size|rate|rew|return|score|loss|sec|grad|optim|update|epoch|iter"
    r"|^gen|episod|(?<!life)time(?!_?step|/)|date|clock|elapsed(?!_?step)|duration|memory|buffer"
)
_AVERAGE = re.compile(r"mean|avg|average|smooth|running|moving|rolling")
_EVALUATION = re.compile(r"eval|valid|(?<!la)test|(?<!epsilon_)greedy")


def point_named(metric: str) -> Point:
    if _EVALUATION.search(metric) and RETURN.search(metric):
        return "evaluation"
    return "average" if _AVERAGE.search(metric) else "episode"
