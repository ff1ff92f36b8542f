"""How soon the pages answer, warm, in a real browser. Usage: python -m benchmarks.interactions"""

import time
from statistics import median

import numpy as np

import cartpole_core as lab
from benchmarks.page_timing import CURVE, PLAYER, page_seconds, says, switch_seconds, visit, warmed
from cartpole_core.agents.registry import BUILT_IN
from cartpole_core.course.syllabus import all_lessons
from tests.exchange.model_files import stable_baselines
from tests.harness import button, choose, chromium, dashboard, new_page, print_table, temporary_home

REPEATS = 5


def press(page, label, key):
    return lambda: page.get_by_role("slider", name=label).first.press(key)


def changes(page, expression):
    return f"JSON.stringify({expression}) != {page.evaluate(f'JSON.stringify({expression})')!r}"


def first_points(page, url):
    visit(page, url, says("Press Train"))
    seconds = page_seconds(page, button(page, "Train").click, CURVE)
    button(page, "Stop").click()
    return seconds


def updates_a_second(page, url):
    visit(page, f"{url}/?agent=ppo&steps=50000000", says("Press Train"))
    button(page, "Full speed").click()
    button(page, "Train").click()
    page.wait_for_function(CURVE)
    page.evaluate(
        "window.drawn = 0, document.querySelector('.js-plotly-plot').on('plotly_react', () => window.drawn++), 0"
    )
    page.wait_for_timeout(5000)
    rate, answers = page.evaluate("window.drawn") / 5, []
    for _ in range(20):
        answers.append(
            page_seconds(
                page,
                press(page, "Network width", "ArrowLeft" if len(answers) % 2 else "ArrowRight"),
                changes(page, "location.search"),
            )
        )
        page.wait_for_timeout(330)
    button(page, "Stop").click()
    return rate, sorted(answers)


def draft(page, url, agent):
    visit(page, f"{url}/?agent={agent}&seeds=8", says("Train"))
    page.get_by_text("Retrain as I change settings").click()
    page.wait_for_function(says("seeds solved"))
    page.wait_for_timeout(500)
    ten_seeds = "document.querySelector('.js-plotly-plot').data.some(trace => trace.uid == 'previous')"
    return page_seconds(page, press(page, "Seeds", "ArrowRight"), f"{ten_seeds} && {CURVE.replace('> 1', '> 4')}")


def replay_and_map(page, url):
    visit(
        page,
        f"{url}/replay?id={lab.train('ppo', seed=int(time.time()) % 10**6, seeds=1).id}",
        f"{PLAYER}?.querySelector('[data-frame]')",
    )
    picture = f"{PLAYER}.querySelector('.map .trail').getAttribute('d')"
    drawn = page_seconds(page, press(page, "Checkpoint (training steps)", "ArrowLeft"), changes(page, picture))
    page.wait_for_timeout(500)
    player = f"{PLAYER}.querySelector('.player')"
    playing = f"{changes(page, f'{PLAYER}.querySelector(`.label`).innerText')} && {player}.dataset.frame % 20 == 2"
    return drawn, page_seconds(page, press(page, "Checkpoint (training steps)", "ArrowLeft"), playing)


def play_rate(page, url):
    visit(page, f"{url}/play", f"{PLAYER}?.querySelector('[data-score]')")
    choose(page, "Pace", "8 steps a second")
    page.locator("h1").click()
    page.wait_for_timeout(500)
    for side in ["Left", "Right", "Right", "Left"] * 8:
        page.keyboard.press(f"Arrow{side}")
    reached = []
    for score in (4, 20):
        page.wait_for_function(f"{PLAYER}.querySelector('.player').dataset.score >= {score}")
        reached.append(time.perf_counter())
    return 16 / (reached[1] - reached[0])


def model_to_replay(page, url, seed):
    """From choosing the file, through the press on Import, to the replay playing."""
    rng, sizes = np.random.default_rng(seed), [(64, 4), (64, 64), (2, 64)]
    weights = {f"q_net.{place}.weight": rng.normal(size=shape) for place, shape in enumerate(sizes)}
    upload = {"name": "model.zip", "mimeType": "application/zip", "buffer": stable_baselines(weights)}
    visit(page, f"{url}/compare", says("Race agents"))
    page.get_by_role("tab", name="Import").click()
    page.wait_for_function(says("saved model from"))
    began = time.perf_counter()
    page.locator("input[type=file]").set_input_files(upload)
    page.wait_for_function(says("Test it on the task"))
    page.get_by_role("button", name="Import", exact=True).click()
    page.wait_for_function(f"{PLAYER}?.querySelector('.player').dataset.frame > 1")
    return time.perf_counter() - began


def lesson(page, url, key):
    visit(page, f"{url}/learn?lesson={key}", says("Run the experiment"))
    return page_seconds(
        page, button(page, "Run the experiment").click, "document.querySelector('.st-key-answer .lab-table')"
    )


def main(page, url):
    def row(name, seconds):
        seconds = list(seconds)
        return [name, f"{median(seconds):.2f} s", f"{max(seconds):.2f} s"]

    rows = [row("Train to first points", (first_points(page, url) for _ in range(REPEATS)))]
    rate, answers = updates_a_second(page, url)
    rows.append(row("a slider answers while every core trains", answers))
    rows.append(row("a draft's ten seeds start to show (each agent)", (draft(page, url, key) for key in BUILT_IN)))
    maps, replays = zip(*(replay_and_map(page, url) for _ in range(REPEATS)), strict=True)
    rows += [row("a new policy map", maps), row("a new replay is playing", replays)]
    rows.append(row("a lesson's answer (each lesson)", (lesson(page, url, key) for key in all_lessons())))
    rows.append(row("a dropped model is playing", (model_to_replay(page, url, seed) for seed in range(REPEATS))))
    shown = {
        "Train": says("Press Train"),
        "Replay": says("Every step (CSV)"),
        "Stress": says("% of the map"),
        "Play": says("New game"),
        "Compare": says("Chance of solving"),
        "Tune": says("runs:"),
        "Learn": says("Run the experiment"),
    }
    for title, condition in shown.items():
        start = f"{url}/play" if title == "Train" else url
        rows.append(row(f"open {title}", (switch_seconds(page, start, title, condition) for _ in range(3))))
    print_table(["what", "median", "worst"], rows)
    print(f"A live curve redraws {rate:.1f} times a second. Play holds {play_rate(page, url):.1f} steps a second.")


if __name__ == "__main__":
    with temporary_home(), dashboard() as server, chromium() as browser:
        warmed(browser_page := new_page(browser), server)
        main(browser_page, server.url)
