"""The two forms of a policy. Rollout, replay, maps and export know these two and no agent."""

import json
import math
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from cartpole_core.errors import LabError
from cartpole_core.limits import MAX_DEPTH, MAX_HIDDEN_SIZE

Meaning = Literal["logits", "action values", "preference"]
MEANINGS = ("logits", "action values", "preference")
ACTIVATIONS = ("relu", "tanh")


def parameter_count(sizes: tuple[int, ...]) -> int:
    return sum((inputs + 1) * outputs for inputs, outputs in pairwise(sizes))


@dataclass(frozen=True, eq=False)
class Network:
    """Layers of the given sizes, to 1 or 2 outputs. One output z scores (0, z).

    It has 4 inputs, or 5 if it takes the angle as its sine and cosine, which have no jump where the pole hangs.
    """

    sizes: tuple[int, ...]
    parameters: np.ndarray  # float32: each layer's weights [inputs, outputs], then its biases
    activation: str = "relu"
    input_scale: np.ndarray = field(default_factory=lambda: np.ones(4, np.float32))
    meaning: Meaning = "preference"
    critic: "Network | None" = None
    always_samples: bool = False

    def __repr__(self) -> str:
        return f"<Network {' → '.join(map(str, self.sizes))}, {self.activation}, giving {self.meaning}>"

    @property
    def is_linear(self) -> bool:
        return self.sizes[:-1] == (4,)

    def layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Views of each layer's weights and biases."""
        found, start = [], 0
        for inputs, outputs in pairwise(self.sizes):
            block = self.parameters[start : start + (inputs + 1) * outputs].reshape(-1, outputs)
            found.append((block[:-1], block[-1]))
            start += block.size
        return found

    def arrays(self) -> list[np.ndarray]:
        return [self.parameters, self.input_scale, *(self.critic.arrays() if self.critic else [])]

    def header(self) -> dict[str, Any]:
        return {
            "form": "network",
            "sizes": self.sizes,
            "activation": self.activation,
            "meaning": self.meaning,
            "always_samples": self.always_samples,
            "critic": self.critic and self.critic.header(),
        }


@dataclass(frozen=True, eq=False)
class Table:
    """Two scores for each cell of a grid. A value on an edge belongs to the bin above it."""

    edges: tuple[np.ndarray, ...]  # float32: the cuts in each of the four variables, ascending
    scores: np.ndarray  # float32 [cells, 2]; the last variable counts fastest
    meaning: Meaning = "action values"
    critic: np.ndarray | None = None  # float32 [cells]

    def __repr__(self) -> str:
        return f"<Table of {' × '.join(str(len(cuts) + 1) for cuts in self.edges)} cells, giving {self.meaning}>"

    def arrays(self) -> list[np.ndarray]:
        return [*self.edges, self.scores, *([] if self.critic is None else [self.critic])]

    def header(self) -> dict[str, Any]:
        return {
            "form": "table",
            "cuts": [len(edges) for edges in self.edges],
            "meaning": self.meaning,
            "critic": self.critic is not None,
        }


Policy = Network | Table


def linear_rule(weights_and_bias: ArrayLike) -> Network:
    """Pushes right when four weights times the observation, plus a bias, is at least 0."""
    return Network((4, 1), np.array(weights_and_bias, np.float32))


def is_finite(policy: Policy) -> bool:
    return bool(np.isfinite(np.concatenate(policy.arrays(), axis=None)).all())


def always_samples(policy: Policy) -> bool:
    """Only the coin flip does: there is no likelier push to take."""
    return isinstance(policy, Network) and policy.always_samples


def has_chances(policy: Policy) -> bool:
    return policy.meaning == "logits"


def has_values(policy: Policy) -> bool:
    return policy.critic is not None or policy.meaning == "action values"


def to_bytes(policy: Policy) -> bytes:
    """A line of JSON, then the arrays as little-endian float32."""
    arrays = (array.astype("<f4", copy=False).tobytes() for array in policy.arrays())
    return b"".join([json.dumps(policy.header()).encode(), b"\n", *arrays])


def from_bytes(data: bytes) -> Policy:
    """Checks every shape, because the bytes may be a stranger's and kernels check no bounds."""
    try:
        line, _, body = data.partition(b"\n")
        reader = _Reader(np.frombuffer(body, "<f4").astype(np.float32))
        header = json.loads(line)
        policy = reader.table(header) if header["form"] == "table" else reader.network(header)
        _require(reader.rest.size == 0, "it has too many numbers")
        _require(policy.meaning in MEANINGS, f"its scores must be one of {', '.join(MEANINGS)}")
        _require(is_finite(policy), "it holds a NaN or an infinite number")
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise LabError(f"This is not a valid policy: {error}.") from error
    return policy


class _Reader:
    def __init__(self, numbers: np.ndarray) -> None:
        self.rest = numbers

    def take(self, count: int) -> np.ndarray:
        _require(0 <= count <= self.rest.size, "it has too few numbers")
        taken, self.rest = self.rest[:count], self.rest[count:]
        return taken

    def network(self, header: dict[str, Any]) -> Network:
        sizes = tuple(header["sizes"])
        _require(
            2 <= len(sizes) <= MAX_DEPTH + 2
            and all(type(size) is int and 1 <= size <= MAX_HIDDEN_SIZE for size in sizes),
            f"it may have up to {MAX_DEPTH} hidden layers of up to {MAX_HIDDEN_SIZE} units",
        )
        _require(sizes[0] in (4, 5) and sizes[-1] <= 2, "it needs 4 or 5 inputs and 1 or 2 outputs")
        _require(header["activation"] in ACTIVATIONS, "its activation must be relu or tanh")
        return Network(
            sizes,
            self.take(parameter_count(sizes)),
            header["activation"],
            self.take(sizes[0]),
            header["meaning"],
            self.network(header["critic"]) if header["critic"] else None,
            bool(header["always_samples"]),
        )

    def table(self, header: dict[str, Any]) -> Table:
        edges = tuple(self.take(count) for count in header["cuts"])
        _require(len(edges) == 4, "it needs edges for each of the 4 variables")
        _require(all((np.diff(cuts) >= 0).all() for cuts in edges), "its edges must ascend")
        cells = math.prod(len(cuts) + 1 for cuts in edges)
        scores = self.take(cells * 2).reshape(cells, 2)
        return Table(edges, scores, header["meaning"], self.take(cells) if header["critic"] else None)


def _require(condition: bool, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)
