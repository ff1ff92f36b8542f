"""Every feature through page, command and API, on small and large inputs. python -m benchmarks.features [WORD ...]

One size varies at a time. With words, only the rows whose names hold one of them are timed.
"""

import io
import struct
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from itertools import pairwise
from urllib.parse import urlencode

import numpy as np
import openpyxl
from tensorboardX.proto.event_pb2 import Event

import cartpole_core as lab
from benchmarks.page_timing import CURVE, PLAYER, page_seconds, says, switch_seconds, visit, warmed
from cartpole_core.course.challenges import get_challenge
from cartpole_core.exchange.events import masked_checksum
from cartpole_core.experiments.kinds import new_id
from cartpole_core.store import open_store
from tests.exchange.model_files import stable_baselines
from tests.harness import button, chromium, dashboard, new_page, print_table, run_command, temporary_home, wall_seconds

SEED = 31_000
SIZES = {
    "defaults": {},
    "1 seed": {"seeds": 1},
    "200 seeds": {"seeds": 200},
    "10,000 steps": {"seeds": 1, "steps": 10_000},
    "10 million steps": {"seeds": 1, "steps": 10_000_000},
    "narrowest network": {"seeds": 1, "steps": 10_000, "settings": {"hidden_size": 1, "depth": 1}},
    "widest network": {
        "seeds": 1,
        "steps": 10_000,
        "settings": {"hidden_size": 512, "depth": 4, "learning_rate": 3e-4},
    },
}
GRID = {"pole_length": np.geomspace(0.1, 10, 15).round(3).tolist(), "force": np.geomspace(1, 100, 15).round(3).tolist()}


def link_seconds(page, url, condition):
    """A whole page load, Streamlit's own start in the browser included."""
    return wall_seconds(lambda: (page.goto(url), page.wait_for_function(condition)))


def download_seconds(page, url, label):
    visit(page, url, says(label))

    def download():
        with page.expect_download() as caught:
            button(page, label).click()
        caught.value.path()

    return wall_seconds(download)


def command_seconds(*arguments):
    return wall_seconds(lambda: run_command(*arguments, check=True))


def training_rows(page, url, folder):
    for size, options in SIZES.items():
        settings = options.get("settings", {})
        plain = {name: value for name, value in options.items() if name != "settings"} | {"seed": SEED}
        address = f"{url}/?" + urlencode({"agent": "ppo", **plain, **{f"set.{k}": v for k, v in settings.items()}})
        words = [word for name, value in plain.items() for word in (f"--{name}", value)]
        words += [word for name, value in settings.items() for word in ("--set", f"{name}={value}")]

        def on_page(address=address):
            visit(page, address, says("Press Train"))
            button(page, "Full speed").click()
            page.wait_for_timeout(500)
            return page_seconds(page, button(page, "Train").click, says(" solved"))

        yield f"train, {size}", on_page, ["train", "ppo", *words], partial(lab.train, "ppo", seed=SEED, **options)
        if size not in ("1 seed", "10,000 steps", "narrowest network") and any(map(is_wanted, FOLLOWING)):
            yield from experiment_rows(page, url, folder, size, lab.train("ppo", seed=SEED, **options).id)


FOLLOWING = ("show", "replay", "export", "stress", "import")


def experiment_rows(page, url, folder, size, key):
    train, compare = f"{url}/?id={key}", f"{url}/compare?ids={key}"
    yield f"show, {size}", partial(link_seconds, page, train, CURVE), ["show", key], partial(lab.load, key)
    playing = f"{PLAYER}?.querySelector('.player').dataset.frame > 0"
    yield f"replay, {size}", partial(switch_seconds, page, train, "Replay", playing), None, None
    vary = [word for name, values in GRID.items() for word in ("--vary", f"{name}={','.join(map(str, values))}")]
    if size in ("defaults", "widest network"):
        if size == "widest network":
            sketch = partial(switch_seconds, page, train, "Stress", f"{CURVE} && {says('a first sketch')}")
            yield f"stress, first coarse map, {size}", sketch, None, None
        on_page = partial(switch_seconds, page, train, "Stress", says("% of the map"))
        yield (f"stress 15×15, {size}", on_page, ["stress", key, *vary], partial(lab.stress, key, GRID))
    downloads = {
        ".csv": "Every episode (CSV)",
        ".html": "Report (HTML)",
        ".zip": "Bundle (ZIP)",
        ".gif": "This episode (GIF)",
        ".onnx": None,
        ".svg": None,
    }
    for extension, label in downloads.items():
        if size == "defaults" or (extension in (".csv", ".zip")) or (size == "widest network" and extension == ".onnx"):
            where, path = f"{url}/replay?id={key}" if extension == ".gif" else compare, folder / f"out{extension}"
            on_page = label and partial(download_seconds, page, where, label)
            yield f"export {extension}, {size}", on_page, ["export", key, path], partial(lab.export, key, path)
    lab.export(key, folder / "out.zip")
    yield import_row(page, url, f"import .zip, {size}", folder / "out.zip")


def import_row(page, url, name, path):
    def on_page():
        visit(page, f"{url}/compare", says("Race agents"))
        page.get_by_role("tab", name="Import").click()
        page.locator("input[type=file]").set_input_files(path)
        page.wait_for_function(says("These are seeds"))
        return page_seconds(page, page.get_by_role("button", name="Import", exact=True).click, says("Report (HTML)"))

    return name, on_page, ["import", path], partial(lab.import_files, path)


def event_file(folder, returns):
    path, file = folder / "events.out.tfevents.1", io.BytesIO()
    for step, value in zip(returns.cumsum().tolist(), returns.tolist(), strict=True):
        event = Event(wall_time=1.7e9 + step / 997, step=step)
        event.summary.value.add(tag="charts/episodic_return", simple_value=value)
        record, head = event.SerializeToString(), struct.pack("<Q", event.ByteSize())
        file.write(b"".join(each + struct.pack("<I", masked_checksum(each)) for each in (head, record)))
    path.write_bytes(file.getvalue())
    return path


def other_rows(page, url, folder):
    for rows in (100, 1_000_000):
        lengths = np.random.default_rng(0).integers(8, 501, rows)
        lines = (
            f"{length}.0,{length},{moment:.6f}\n"
            for length, moment in zip(lengths, lengths.cumsum() / 997, strict=True)
        )
        (folder / "monitor.csv").write_text('#{"t_start": 1.0}\nr,l,t\n' + "".join(lines))
        yield import_row(page, url, f"import a log of {rows:,} episodes", folder / "monitor.csv")
        yield import_row(page, url, f"import an event file of {rows:,} points", event_file(folder, lengths))
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    for row in [("episode", "return"), *enumerate(lengths[:100_000].tolist())]:
        sheet.append(row)
    book.save(folder / "log.xlsx")
    yield import_row(page, url, "import a workbook of 100,000 rows", folder / "log.xlsx")
    for width in (64, 512):
        sizes = pairwise([4, *[width] * (2 if width == 64 else 4), 2])
        rng, path = np.random.default_rng(0), folder / "model.zip"
        path.write_bytes(
            stable_baselines({f"q_net.{n}.weight": rng.normal(size=(b, a)) for n, (a, b) in enumerate(sizes)})
        )
        yield f"import a model {width} wide", None, ["import", path], partial(lab.import_files, path)
    for count, seeds in ((2, 10), (10, 20)):
        keys = [lab.train("reinforce", seed=SEED + 100 * number, seeds=seeds).id for number in range(count)]
        on_page = partial(
            link_seconds, page, f"{url}/compare?ids={','.join(keys)}", f"{CURVE} && {says('Chance of solving')}"
        )
        yield f"compare {count} experiments of {seeds} seeds", on_page, ["compare", *keys], partial(lab.compare, *keys)

    def sweep_on_page():
        visit(page, f"{url}/tune", says("Start the sweep"))
        return page_seconds(page, button(page, "Start the sweep").click, says("fresh seeds,"))

    rates = [0.0007, 0.002, 0.007, 0.02, 0.07, 0.2, 0.7]
    words = ["sweep", "reinforce", "--grid", f"learning_rate={','.join(map(str, rates))}"]
    yield "sweep 7 cells", sweep_on_page, words, partial(lab.sweep, "reinforce", grid={"learning_rate": rates})
    if is_wanted("mark"):
        for number, rate in enumerate(np.geomspace(0.001, 0.01, 30)):
            attempt = lab.train(
                "ppo", task="park", seeds=1, steps=get_challenge("park").budget, reward={"distance": -100 * rate}
            )
            lab.export(attempt, folder / f"hand-in {number}.zip")
        yield (
            "mark 30 different hand-ins",
            None,
            ["mark", "park", folder / "hand-in *.zip", "--out", folder / "marks.csv"],
            None,
        )
    run_command("new-agent", "mine")
    yield "your own agent, 10 seeds", None, ["train", "mine"], partial(lab.train, "mine")


def library_rows(page, url):
    yield "--help", None, ["--help"], None
    yield "agents", None, ["agents"], None
    for size in (0, 1000, 5000):
        if size:
            model = lab.train("cem", steps=2000)
            copies = [
                replace(model, id=new_id(), recipe=replace(model.recipe, budget=n))
                for n in range(len(lab.library()), size)
            ]
            open_store().experiments.add((copy, []) for copy in copies)
        shown = "document.querySelector('[data-testid=stDataFrame] canvas')" if size else says("nothing to compare")
        visit(page, f"{url}/compare", shown)  # The browser fetches the table's script once.
        yield (
            f"library of {size:,}",
            partial(switch_seconds, page, url, "Compare", shown),
            ["list"],
            open_store().library.entries,
        )
        yield f"library of {size:,}, with every run", None, ["list", "--json"], lab.library


def is_wanted(name):
    return not sys.argv[1:] or any(word in name for word in sys.argv[1:])


def measure(rows):
    for name, on_page, arguments, call in rows:
        if is_wanted(name):
            times = [on_page and on_page(), arguments and command_seconds(*arguments), call and wall_seconds(call)]
            print("|", " | ".join([name, *("" if each is None else f"{each:.2f}" for each in times)]), "|", flush=True)


def start_seconds(browser, cache):
    page, began = new_page(browser), time.perf_counter()
    with temporary_home(), dashboard(XDG_CACHE_HOME=cache) as server:
        page.goto(server.url)
        page.wait_for_function(says("Press Train"))
        shown = time.perf_counter() - began
        first_points = page_seconds(page, button(page, "Train").click, CURVE)
        visit(page, server.url, f"{says('Press Train')} && !{says('Compiling')}")
        ready = time.perf_counter() - began
        page.close()
        stopping = time.perf_counter()
    return shown, first_points, ready, time.perf_counter() - stopping


def first_screens(browser):
    """Medians of five."""
    starts = []
    for _ in range(5):
        with tempfile.TemporaryDirectory() as cache:
            starts.append([start_seconds(browser, cache), start_seconds(browser, cache)])
    medians = zip(("cold", "warm"), np.median(starts, axis=0), strict=True)
    header = ["start", "command to first screen", "Train at once, to first points", "command to every agent ready"]
    print_table([*header, "Ctrl-C to exit"], [[name, *(f"{each:.2f}" for each in row)] for name, row in medians])


def main():
    with chromium() as browser:
        if is_wanted("start"):
            first_screens(browser)
        page = new_page(browser)
        page.set_default_timeout(600_000)
        print_table(["seconds", "page", "command", "API"], [])
        with temporary_home() as home, dashboard() as server:
            warmed(page, server)
            for agent in ("ppo", "reinforce"):
                lab.train(agent, seeds=1, steps=2000)
            measure(training_rows(page, server.url, home))
            measure(other_rows(page, server.url, home))
        with temporary_home(), dashboard() as server:
            warmed(page, server)
            measure(library_rows(page, server.url))


if __name__ == "__main__":
    main()
