"""Exporting by file extension. Each format's library is loaded only when it is asked for."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from cartpole_core.errors import LabError, unknown
from cartpole_core.experiments.kinds import Experiment, History, Sweep
from cartpole_core.limits import MAX_COMPARED
from cartpole_core.policies.forms import from_bytes
from cartpole_core.store import open_store

FIGURES = (".svg", ".png", ".pdf")
EXTENSIONS = (".csv", ".gif", ".html", ".onnx", ".zip", *FIGURES)


def export_bytes(experiments: Sequence[Experiment], extension: str, seed: int | None = None, **style: object) -> bytes:
    """`style` is for a figure: see `charts.overlay.Style`."""
    if extension not in EXTENSIONS:
        raise unknown("kind of export", extension, EXTENSIONS)
    if extension not in FIGURES and (given := [name for name, value in style.items() if value is not None]):
        raise LabError(f"{given[0]} is an option of a figure ({', '.join(FIGURES)}), and not of a {extension} file.")
    if seed is not None and (extension in (".html", *FIGURES) or any(each.kind == "sweep" for each in experiments)):
        raise LabError("A report, a figure or a sweep's CSV, covers every seed. Leave the seed out.")
    if extension in (".gif", ".onnx"):
        if len(experiments) != 1:
            raise LabError(f"A {extension} file holds one policy. Name one experiment.")
        return _policy_bytes(experiments[0], extension, seed)
    if any(each.kind == "sweep" for each in experiments):
        sweep = experiments[0]
        if len(experiments) != 1 or extension != ".csv" or not isinstance(sweep, Sweep):
            raise LabError("A sweep is exported by itself, as .csv.")
        from cartpole_core.exchange.csv_out import table_csv
        from cartpole_core.sweeps.outcome import sweep_columns

        return table_csv(sweep_columns(sweep))

    store = open_store()
    if extension == ".csv":
        from cartpole_core.exchange.csv_out import episodes_csv

        return episodes_csv(store, experiments, seed)
    if extension == ".zip":
        from cartpole_core.exchange.bundle import write_bundle

        return write_bundle(store, experiments, seed)
    histories = [store.experiments.history(key) for key in dict.fromkeys(each.id for each in experiments)]
    if extension in FIGURES:
        return _figure_bytes(histories, extension, style)
    from cartpole_core.exchange.report import report_html

    return report_html(histories)


def _figure_bytes(histories: Sequence[History], extension: str, style: Mapping[str, object]) -> bytes:
    from cartpole_core.charts.overlay import checked_style, overlay_of
    from cartpole_core.exchange.figure_out import figure_bytes

    if len(histories) > MAX_COMPARED:
        raise LabError(f"That is {len(histories):,} experiments, and a figure holds at most {MAX_COMPARED}.")
    overlay = overlay_of(histories, checked_style(histories, style))
    if not any(len(each.band.x) for each in overlay.curves):
        raise LabError(f"There is nothing to draw. {overlay.caption}")
    return figure_bytes(overlay, extension)


def _policy_bytes(experiment: Experiment, extension: str, seed: int | None) -> bytes:
    policy = open_store().runs.kept_policy(experiment, seed)
    if extension == ".onnx":
        from cartpole_core.exchange.onnx_out import policy_onnx

        return policy_onnx(from_bytes(policy), experiment.recipe.task.rules.swings)
    from cartpole_core.analysis.replays import typical_episode
    from cartpole_core.exchange.gif import episode_gif

    return episode_gif(typical_episode(policy, experiment.recipe, experiment.run(seed).seed))


def export_file(experiments: Sequence[Experiment], path: Path, seed: int | None = None, **style: object) -> None:
    write_whole(path, export_bytes(experiments, path.suffix.lower(), seed, **style))


def write_whole(path: Path, data: bytes) -> None:
    """A file that is there already is replaced only once the new one is whole."""
    partial = path.with_name(f".{os.getpid()}.partial")
    try:
        try:
            partial.write_bytes(data)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise LabError(f"Cannot write {path}: {error.strerror}.") from error
