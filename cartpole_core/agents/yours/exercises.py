"""Each textbook file as an exercise: the functions to write, cases to try them on, and our agent's equal recipe."""

import ast
from collections.abc import Mapping
from importlib.resources import files
from typing import Any, NamedTuple

from cartpole_core.errors import unknown
from cartpole_core.settings import Values

Case = tuple[str, tuple[Any, ...]]  # what it is about, and the arguments, in which a list stands for an array


class Exercise(NamedTuple):
    agent: str
    cases: Mapping[str, list[Case]]  # by function
    settings: Values  # with which our agent is the file's algorithm, beside those that the two name alike
    learns_chances: bool = False

    @property
    def module(self) -> str:
        return self.agent.replace("-", "_")

    @property
    def solution(self) -> str:
        return (files("cartpole_core") / "textbook" / f"{self.module}.py").read_text("utf-8")

    @property
    def blanked(self) -> str:
        """The solution, in which each function to write has only its docstring."""
        lines = self.solution.splitlines(keepends=True)
        for node in reversed(ast.parse(self.solution).body):
            if isinstance(node, ast.FunctionDef) and node.name in self.cases:
                lines[node.body[0].end_lineno : node.end_lineno] = [
                    f'    raise NotImplementedError("Write {node.name}.")\n'
                ]
        return "".join(lines)


# fmt: off
_CHOOSE: list[Case] = [
    ("a positive sum", ([0.0, 0.0, 1.0, 1.0], [-1.0, 0.0, -0.1, 0.5])),
    ("a negative sum", ([1.0, -2.0, 0.0, 0.0], [0.5, 0.5, 1.0, 1.0])),
    ("a sum of exactly 0", ([1.0, 1.0, 0.0, 0.0], [0.5, -0.5, 1.0, 1.0])),
]
_CHANCE_OF_RIGHT: list[Case] = [
    ("no exploration", ([1.0, 3.0], 0.0)),
    ("exploration, where left is better", ([3.0, 1.0], 0.2)),
    ("exploration, where right is better", ([-3.0, -1.0], 0.2)),
    ("a tie", ([2.0, 2.0], 0.0)),
]
_RULES = [[1.0, 0.0], [2.0, 4.0], [3.0, 8.0]]
_PLAIN_NETWORK: Values = {"scale_inputs": False, "activation": "tanh"}
_STEADY: Values = {"anneal_to": 1, "max_gradient_norm": 1000, "hidden_size": 32, "depth": 2}

EXERCISES = {each.agent: each for each in (
    Exercise("hill-climb", {
        "choose": _CHOOSE,
        "keep_better": [
            ("a better candidate", ([1.0, 2.0], 10.0, [3.0, 4.0], 20.0)),
            ("a worse candidate", ([1.0, 2.0], 20.0, [3.0, 4.0], 10.0)),
            ("a tie", ([1.0, 2.0], 10.0, [3.0, 4.0], 10.0)),
        ],
        "next_noise": [
            ("an improvement", (0.8, True, 0.1, 1.5)),
            ("no improvement", (0.8, False, 0.1, 1.5)),
            ("noise near its limit", (2.5, False, 0.1, 1.5)),
        ],
    }, {}),
    Exercise("cem", {
        "choose": _CHOOSE,
        "elite_of": [
            ("the best rule", (_RULES, [10.0, 30.0, 20.0], 1)),
            ("the best two", (_RULES, [30.0, 10.0, 20.0], 2)),
            ("a tie", (_RULES, [30.0, 10.0, 30.0], 1)),
        ],
        "refit": [("no extra spread", (_RULES, 0.0)), ("extra spread", (_RULES, 0.5)), ("one rule", (_RULES[:1], 0.5))],
    }, {}),
    Exercise("q-table", {
        "chance_of_right": _CHANCE_OF_RIGHT,
        "td_target": [
            ("an ordinary step", (1.0, [4.0, 10.0], False, 0.5)),
            ("a step after which left is better", (2.0, [10.0, 4.0], False, 0.9)),
            ("a fall", (1.0, [4.0, 10.0], True, 0.5)),
        ],
        "moved_towards": [("a higher target", (2.0, 10.0, 0.25)), ("a lower target", (10.0, 2.0, 0.1))],
    }, {"epsilon_start": 0.1, "epsilon_end": 0.1, "final_rate": 0.1}),
    Exercise("reinforce", {
        "discounted_returns": [
            ("no discount", ([1.0, 1.0, 1.0], 1.0)),
            ("a discount", ([1.0, 1.0, 1.0], 0.5)),
            ("rewards that differ", ([0.0, 2.0, 8.0], 0.5)),
        ],
        "standardise": [("values that differ", ([1.0, 2.0, 6.0],)), ("equal values", ([3.0, 3.0, 3.0],))],
        "loss_slopes": [
            ("a good push to the right", ([1], [0.25], [2.0])),
            ("pushes of each kind", ([0, 1, 0], [0.25, 0.9, 0.5], [2.0, -1.0, -4.0])),
        ],
    }, _PLAIN_NETWORK | {"use_biases": True, "equal_episodes": False}, learns_chances=True),
    Exercise("dqn", {
        "chance_of_right": _CHANCE_OF_RIGHT,
        "td_targets": [
            ("ordinary steps", ([1.0, 2.0], [[4.0, 10.0], [8.0, 6.0]], [False, False], 0.5)),
            ("a fall", ([1.0, 1.0, 1.0], [[4.0, 10.0], [8.0, 6.0], [2.0, 0.0]], [False, True, False], 0.5)),
        ],
        "loss_slopes": [
            ("one step", ([[5.0, 3.0]], [1], [4.0])),
            ("a batch", ([[5.0, 3.0], [1.0, 2.0], [0.0, 7.0]], [0, 1, 1], [2.0, 5.0, 1.0])),
        ],
    }, _PLAIN_NETWORK | _STEADY | {
        "loss": "mse", "lookahead": 1, "double_q": False, "optimism": 0, "adam_epsilon": 1e-8,
        "epsilon_start": 0.1, "epsilon_end": 0.1, "learning_starts": 500, "round_steps": 32, "round_updates": 12,
    }),
    Exercise("ppo", {
        "td_errors": [
            ("ordinary steps", ([1.0, 2.0], [3.0, 4.0], [4.0, 10.0], [False, False], 0.5)),
            ("a fall", ([1.0, 1.0], [3.0, 4.0], [4.0, 10.0], [False, True], 0.5)),
        ],
        "generalised_advantages": [
            ("one episode", ([1.0, 2.0, 4.0], [False, False, False], 0.5, 0.8)),
            ("an episode's end", ([1.0, 2.0, 4.0], [False, True, False], 0.5, 0.8)),
        ],
        "clipped_slopes": [
            ("ratios within the clip", ([0.9, 1.1], [2.0, -3.0], 0.2)),
            ("ratios that have gone too far the wanted way", ([1.5, 0.5], [2.0, -3.0], 0.2)),
            ("ratios that have gone far the wrong way", ([0.5, 1.5], [2.0, -3.0], 0.2)),
        ],
    }, _PLAIN_NETWORK | _STEADY | {
        "carts": 1, "rollout_steps": 512, "epochs": 4, "batch_size": 128,
    }, learns_chances=True),
)}
# fmt: on
IN_ANY_ORDER = {"elite_of"}  # Their rows may come in any.


def exercise_of(agent: object) -> Exercise:
    if not isinstance(agent, str) or agent not in EXERCISES:
        raise unknown("textbook form of", agent, EXERCISES)
    return EXERCISES[agent]
