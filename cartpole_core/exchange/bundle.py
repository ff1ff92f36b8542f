"""Bundles: whole experiments as a zip of JSON and arrays. docs/files.md gives the format."""

import io
import json
import math
import re
import zipfile
from collections.abc import Sequence
from typing import Any, get_args, get_type_hints

import numpy as np

from cartpole_core.agents.registry import BUILT_IN, agent_keys, get_agent
from cartpole_core.errors import LabError
from cartpole_core.exchange.archives import explaining_damage, open_archive, read_array
from cartpole_core.exchange.retesting import retested
from cartpole_core.experiments.kinds import Arrival, Experiment, Trained, checked_text, with_details
from cartpole_core.experiments.recipes import EPISODE_BUDGET, GREEDY, SAMPLED, Recipe
from cartpole_core.experiments.records import EPISODE, LIVE, Checkpoint, RunResult, Status, Update
from cartpole_core.experiments.versions import changed_versions
from cartpole_core.limits import MAX_FILE_BYTES, MAX_SEEDS, MAX_STEPS, MAX_UNPACKED_BYTES
from cartpole_core.policies.forms import from_bytes
from cartpole_core.settings import build
from cartpole_core.store import Store, migrations
from cartpole_core.world.practice import EPISODE_STEPS, checked_ranges
from cartpole_core.world.rewards import Reward
from cartpole_core.world.task import Task

FORMAT, FORMAT_VERSION = "cartpole-lab bundle", 3
_MANIFEST = "manifest.json"
_RUN_TYPES = get_type_hints(RunResult) | {"status": str}
_DETAILS: dict[str, dict[str, type]] = {
    "log": {"read_as": str, "is_averaged": bool, "has_seconds": bool, "has_steps": bool, "is_evaluation": bool},
    "model": {"read_as": str},
}


def _is_by_a_file(experiment: Experiment) -> bool:
    return isinstance(experiment, Trained) and experiment.recipe.agent not in BUILT_IN


def code_of(experiment: Experiment) -> bytes | None:
    """The text of a user's agent, if its file is still the one that trained this."""
    key = experiment.recipe.agent
    is_there = _is_by_a_file(experiment) and key in agent_keys() and "agent" not in changed_versions(experiment)
    return get_agent(key).source if is_there else None


def about_code(experiments: Sequence[Experiment]) -> str:
    """What an export says of the users' agents among these."""
    sentences = [
        f"The bundle holds the text of your agent {each.recipe.agent}."
        if code_of(each)
        else f"The bundle lacks the text of {each.recipe.agent}, whose file has changed or is not here."
        for each in filter(_is_by_a_file, experiments)
    ]
    return " ".join(dict.fromkeys(sentences))


def write_bundle(store: Store, experiments: Sequence[Experiment], seed: int | None = None) -> bytes:
    file, documents = io.BytesIO(), []
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for number, experiment in enumerate(experiments):
            if code := code_of(experiment):
                archive.writestr(f"{number}/agent.txt", code)
            runs = []
            for each in experiment.seeds if seed is None else [experiment.run(seed).seed]:
                runs.append(_write_run(archive, f"{number}/{each}", store.runs.whole(experiment.id, each)))
                _check_size(file.tell(), 0)
            documents.append(experiment.document() | experiment.recipe.to_json() | {"runs": runs})
        manifest = {"format": FORMAT, "version": FORMAT_VERSION, "experiments": documents}
        archive.writestr(_MANIFEST, json.dumps(manifest))
    _check_size(file.tell(), sum(member.file_size for member in archive.infolist()))
    return file.getvalue()


def _write_run(archive: zipfile.ZipFile, folder: str, run: Update) -> dict[str, Any]:
    """Returns what the manifest says of it."""
    np.save(array := io.BytesIO(), run.episodes[0])
    archive.writestr(f"{folder}/episodes.npy", array.getvalue())
    for step, policy in run.policies.items():
        archive.writestr(f"{folder}/{step}.policy", policy or b"")
    return run.result._asdict() | {"checkpoints": [each._asdict() for each in run.checkpoints]}


def _check_size(packed: int, unpacked: int) -> None:
    if packed > MAX_FILE_BYTES or unpacked > MAX_UNPACKED_BYTES:
        raise LabError(
            f"This bundle would be past the {MAX_FILE_BYTES / 1e6:.0f} MB that an import accepts. "
            "Export fewer experiments.",
            "Or export one seed at a time, with --seed.",
        )


def read_bundle(data: bytes) -> list[Arrival]:
    return [retested(experiment, list(updates)) for experiment, updates in claims_in(data)]


def claims_in(data: bytes) -> list[Arrival]:
    """Well formed, and not yet tested."""
    with explaining_damage("a CartPole Lab bundle"), open_archive(data) as archive:
        manifest = json.loads(archive.read(archive.NameToInfo[_MANIFEST]))
        _require(manifest["format"] == FORMAT, "its manifest is another program's")
        if _typed(manifest["version"], int, "version") > FORMAT_VERSION:
            raise LabError(
                f"It is from a newer CartPole Lab (bundle format {manifest['version']}; this one reads up to "
                f"{FORMAT_VERSION}). Upgrade CartPole Lab to open it."
            )
        _require(bool(manifest["experiments"]), "it holds no experiment")
        is_old = manifest["version"] < 2
        documents = map(_to_format_2, manifest["experiments"]) if is_old else manifest["experiments"]
        documents = map(migrations.recipe_to_3, documents) if manifest["version"] < 3 else documents
        return [_arrival(archive, number, each, is_old) for number, each in enumerate(documents)]


def _to_format_2(document: dict[str, Any]) -> dict[str, Any]:
    runs = [migrations.run_to_2(run) for run in document["runs"]]
    return migrations.recipe_to_2(document) | {"runs": runs, "details": migrations.details_to_2(document["details"])}


def _require(condition: bool, complaint: str) -> None:
    if not condition:
        raise ValueError(complaint)


def _typed(value: Any, kind: Any, name: str) -> Any:
    kinds = get_args(kind) or (kind,)
    if type(value) is int and int not in kinds and float in kinds:
        value = float(value)
    is_sane = not isinstance(value, int | float) or abs(value) < (2**62 if type(value) is int else math.inf)
    _require(type(value) in kinds and is_sane, f"{name} is {str(value)[:40]!r}")
    return checked_text(value, name, 20_000) if isinstance(value, str) else value


def _mapping(values: dict[str, Any], kind: Any) -> dict[str, Any]:
    return {checked_text(name): _typed(value, kind, name) for name, value in values.items()}


def _ended(status: Any) -> Status:
    _require(status in get_args(Status), f"a status is {str(status)[:40]!r}")
    return "interrupted" if status in LIVE else status


def _arrival(archive: zipfile.ZipFile, number: int, document: dict[str, Any], is_old: bool) -> Arrival:
    kind = document["kind"] if document["kind"] in _DETAILS else "training"
    recipe = Recipe(
        checked_text(_typed(document["agent"], str, "agent")),
        _mapping(document["settings"], bool | int | float | str),
        Task.checked(document["task"], document["physics"]),
        _typed(document["budget"], int, "budget"),
        _typed(document["until_solved"], bool, "until_solved"),
        _typed(document["preset"], str | None, "preset"),
        document["judge"],
        build(Reward, _mapping(document["reward"], float), "term of the reward called"),
        checked_ranges(document["randomise"]),
        None if document["episode_steps"] is None else int(EPISODE_STEPS.check(document["episode_steps"])),
        None if document["episode_budget"] is None else int(EPISODE_BUDGET.check(document["episode_budget"])),
    )
    _require(recipe.judge in (SAMPLED, GREEDY), "its judge is neither sampled nor greedy")
    seeds = [_typed(run["seed"], int, "seed") for run in document["runs"]]
    _require(0 < len(seeds) <= MAX_SEEDS and seeds[0] >= 0 and seeds == sorted(set(seeds)), "its seeds are amiss")
    _require(kind != "training" or 0 < recipe.budget <= MAX_STEPS, "its budget is out of range")
    _require(kind == "log" or seeds[-1] - seeds[0] == len(seeds) - 1, "some of its seeds are missing")
    _require(bool(re.fullmatch("[a-z0-9]{8}", document["id"])), "its id is malformed")
    updates = [_update(archive, f"{number}/{run['seed']}", run, is_old) for run in document["runs"]]
    details = {key: _typed(document["details"][key], each, key) for key, each in _DETAILS.get(kind, {}).items()}
    _require(kind != "model" or all(0 in each.policies for each in updates), "a model has no policy")
    experiment = with_details(
        kind,
        details or {"retest": []},
        name=_typed(document["name"], str, "name"),
        recipe=recipe,
        runs=tuple(update.result for update in updates),
        status=_ended(document["status"]),
        versions=_mapping(document["versions"], str),
        notes=_typed(document["notes"], str, "notes"),
        error=_typed(document["error"], str | None, "error"),
        id=document["id"],
        created=_typed(document["created"], float, "created"),
    )
    _require(0 <= experiment.created < 1e10, "its date is impossible")
    return experiment, updates


def _update(archive: zipfile.ZipFile, folder: str, run: dict[str, Any], is_old: bool) -> Update:
    result = RunResult(**{name: _typed(run[name], kind, name) for name, kind in _RUN_TYPES.items()})
    episodes = read_array(archive, f"{folder}/episodes.npy")
    episodes = migrations.episodes_to_2(episodes) if is_old else episodes
    stored = len(range(0, result.episodes, result.episode_stride)) if result.episode_stride > 0 else None
    _require(episodes.dtype == EPISODE and episodes.shape == (stored,), "its episodes do not add up")
    _require(all(np.isfinite(episodes[name]).all() for name in ("return", "seconds", "score")), "it holds a NaN")
    update = Update(result._replace(status=_ended(result.status)), [episodes])
    for each in run["checkpoints"]:
        kinds = {"step": int, "episode": int, "seconds": float, "score": float}
        step, episode, seconds, score = (_typed(each[name], kind, name) for name, kind in kinds.items())
        _require(not update.checkpoints or step > update.checkpoints[-1].step, "its checkpoints are out of order")
        diagnostics = _mapping(each["diagnostics"], float)
        update.checkpoints.append(Checkpoint(step, episode, seconds, score, diagnostics, bool(each["has_policy"])))
        if each["has_policy"]:
            policy = update.policies[step] = archive.read(archive.NameToInfo[f"{folder}/{step}.policy"])
            from_bytes(policy)
    is_scored = result.test_mean is not None or result.solved
    _require(not is_scored or result.kept_step in update.policies, f"seed {result.seed} has a score but no policy")
    return update
