"""A class on one server. Usage: python -m benchmarks.classroom [STUDENTS [SECONDS]]

Each student is a connection that speaks the browser's protocol: it presses Train, redraws as often as
the page asks, fetches the replay's pictures at playing speed, and moves a slider every few seconds.
Thirty real browsers would need more processors than the server under test has. One more connection
starts a long sweep.
"""

import asyncio
import html
import json
import os
import random
import re
import sys
import time
from contextlib import suppress
from functools import partial
from statistics import quantiles

import psutil
import websockets
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

import cartpole_core as lab
from cartpole_core.server.frames import FRAMES_A_SHEET
from tests.harness import dashboard, print_table, temporary_home

AGENTS = ["reinforce", "ppo", "dqn", "q-table", "cem"]
_DONE = (ForwardMsg.FINISHED_SUCCESSFULLY, ForwardMsg.FINISHED_FRAGMENT_RUN_SUCCESSFULLY)


class Visitor:
    def __init__(self, socket, query, page=""):
        self.socket, self.query, self.page = socket, query, page
        self.widgets, self.text, self.poll, self.pictures = {}, "", None, []

    async def rerun(self, label=None, fragment="", is_link=False, **value):
        message = BackMsg()
        request = message.rerun_script
        request.query_string, request.page_name = self.query, self.page
        request.is_history_navigation = is_link
        if label:
            widget, fragment = self.widgets[label]
            request.widget_states.widgets.add(id=widget, **value)
        request.fragment_id, request.is_auto_rerun = fragment, bool(fragment) and not label
        await self.socket.send(message.SerializeToString())
        self.text = ""
        while True:
            answer = ForwardMsg.FromString(await self.socket.recv())
            if answer.WhichOneof("type") == "script_finished" and answer.script_finished in _DONE:
                return
            self._read(answer)

    def _read(self, answer):
        kind = answer.WhichOneof("type")
        if kind == "auto_rerun":
            self.poll = answer.auto_rerun
        elif kind == "page_info_changed":
            self.query = answer.page_info_changed.query_string
        elif kind == "delta" and (name := answer.delta.new_element.WhichOneof("type")):
            element = getattr(answer.delta.new_element, name)
            if name == "button":
                self.widgets[element.label] = element.id, answer.delta.fragment_id
            elif name == "html":
                self.text += html.unescape(element.body)
            elif name == "bidi_component" and "stops" in (data := json.loads(element.json)):
                self.widgets[data["label"]] = element.id, answer.delta.fragment_id
            elif name == "bidi_component" and "clips" in data:
                self.pictures = pictures_of(data["clips"][0])


def pictures_of(clip):
    """For each half second of play, what the player fetches: a sheet of frames and, now and then, slices of its map."""
    wanted = [[sheet["url"]] for sheet in clip["sheets"]]
    steps, batch = range(6, clip["length"], 6), clip["map"]["slices_a_request"] if clip["map"] else 0
    for first in range(0, len(steps), batch) if batch else ():
        asked = ",".join(map(str, steps[first : first + batch]))
        wanted[steps[first] // FRAMES_A_SHEET].append(f"{clip['map']['url']}?steps={asked}")
    return wanted


def connect(url):
    return websockets.connect(f"ws{url[4:]}/_stcore/stream", subprotocols=["streamlit"], max_size=None, proxy=None)


async def fetch(url, path):
    reader, writer = await asyncio.open_connection(*url.removeprefix("http://").split(":"))
    writer.write(f"GET /{path} HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n".encode())
    answer = await reader.read()
    writer.close()
    return answer


async def watch_replays(url, visitor):
    """A sheet is half a second of play. Like a browser, it fetches each only once."""
    seen = set()
    while True:
        playing = visitor.pictures
        for sheet, *slices in playing:
            due = time.monotonic() + 0.5
            for path in {sheet, *(slices if playing == visitor.pictures else [])} - seen:
                seen.add(path)
                assert b"PNG" in await fetch(url, path) or path != sheet
            await asyncio.sleep(due - time.monotonic())
        await asyncio.sleep(0.9)


async def student(url, number, until, answers, trained):
    rng = random.Random(number)
    await asyncio.sleep(rng.uniform(0, min(10, (until - time.monotonic()) / 4)))
    async with connect(url) as socket:
        me = Visitor(socket, f"agent={AGENTS[number % len(AGENTS)]}&seed={1000 * number + 1}")

        async def interact(due, *arguments, **value):
            await me.rerun(*arguments, **value)
            answers.append(time.monotonic() - due)  # with any wait for a redraw that was under way

        await interact(time.monotonic())
        watching, idle_moves, due = asyncio.create_task(watch_replays(url, me)), 2, time.monotonic()
        while (is_training := "Time left" in me.text) or time.monotonic() < until:
            if is_training and time.monotonic() + me.poll.interval < due:
                await asyncio.sleep(me.poll.interval)
                await me.rerun(fragment=me.poll.fragment_id)
                continue
            await asyncio.sleep(due - time.monotonic())
            idle_moves = 0 if is_training else idle_moves + 1
            if idle_moves > 2:
                me.query = re.sub(r"&seed=\d+", f"&seed={1000 * number + len(trained) % 900 + 1}", me.query)
                await interact(due, is_link=True)  # fresh seeds, so that no cache has the pictures
                await interact(time.monotonic(), "Train", trigger_value=True)
                trained.append((number, re.search(r"id=(\w+)", me.query)[1]))
                idle_moves = 0
            else:
                edit = {"text": rng.choice(["8", "10"]), "turn": len(answers)}
                await interact(due, "Seeds", json_value=json.dumps({"edit": edit}))
            assert "Something went wrong" not in me.text
            due = time.monotonic() + rng.uniform(2, 6)
        assert not watching.done(), watching.exception()
        watching.cancel()


async def arrive(socket, query):
    visitor = Visitor(socket, query)
    while "Press Train" not in visitor.text or "Compiling" in visitor.text:
        await asyncio.sleep(0.5)
        await visitor.rerun()
    return visitor


async def start_long_sweep(url):
    async with connect(url) as socket:
        teacher = await arrive(socket, "agent=ppo&steps=1000000&seeds=200")
        teacher.page, teacher.query = "tune", ""
        await teacher.rerun()
        await teacher.rerun("Start the sweep", trigger_value=True)


async def lesson(server, students, seconds):
    await start_long_sweep(server.url)
    answers, trained, memory, until = [], [], [], time.monotonic() + seconds
    everyone = asyncio.gather(*(student(server.url, number, until, answers, trained) for number in range(students)))
    while not everyone.done():
        process = psutil.Process(server.pid)
        memory.append(sum(each.memory_info().rss for each in (process, *process.children())) / 1e6)
        await asyncio.wait([everyone], timeout=seconds / 10)
    await everyone
    return answers, trained, memory


def hold_class(students, seconds):
    """Returns the seconds of each interaction, the number of experiments, and the memory at each tenth."""
    with temporary_home(), dashboard() as server:
        answers, trained, memory = asyncio.run(lesson(server, students, seconds))
        assert "Traceback" not in server.output(), server.output()
        assert [each.status for each in lab.library() if each.kind == "sweep"] == ["running"]
        assert {number for number, _ in trained} == set(range(students))
        for number, key in trained:
            experiment = lab.load(key)
            assert (experiment.status, experiment.seeds[0] // 1000) == ("finished", number)
    return answers, len(trained), memory


def seconds_outside_training(server):
    """The server's processor time, less that of its workers, which are the threads that have lowered their priority."""
    process, training = psutil.Process(server.pid), 0.0
    for thread in process.threads():
        with suppress(ProcessLookupError):
            training += (thread.user_time + thread.system_time) * (os.getpriority(os.PRIO_PROCESS, thread.id) > 0)
    return sum(process.cpu_times()[:2]) - training


async def costs_of_one_student(server):
    async def milliseconds_each(requests, pause=0.0):
        before = seconds_outside_training(server)
        for request in requests:
            await request()
            await asyncio.sleep(pause)
        return 1000 * (seconds_outside_training(server) - before) / len(requests)

    async with connect(server.url) as socket:
        me, pictures = await arrive(socket, "agent=ppo"), []
        for seed in range(10):
            me.query = f"agent=ppo&seed={seed}&seeds=10"
            await me.rerun(is_link=True)
            await me.rerun("Train", trigger_value=True)
            while "Time left" in me.text:
                await asyncio.sleep(0.5)
                await me.rerun()
            pictures += me.pictures
        rerun = await milliseconds_each([me.rerun] * 200)
        sheet = await milliseconds_each([partial(fetch, server.url, each[0]) for each in pictures])
        me.query = "agent=ppo&steps=10000000"
        await me.rerun(is_link=True)
        await me.rerun("Train", trigger_value=True)
        redraw = await milliseconds_each([lambda: me.rerun(fragment=me.poll.fragment_id)] * 60, me.poll.interval)
    return rerun, redraw, sheet / FRAMES_A_SHEET


def print_costs():
    with temporary_home(), dashboard() as server:
        costs = asyncio.run(costs_of_one_student(server))
    print_table(["a rerun", "a redraw, with the saving between", "a frame"], [[f"{each:.3g} ms" for each in costs]])


if __name__ == "__main__":
    times, experiments, megabytes = hold_class(*map(int, [*sys.argv[1:], *["30", "600"][len(sys.argv) - 1 :]]))
    cuts = quantiles(times, n=100)
    row = [len(times), f"{cuts[49]:.2f} s", f"{cuts[94]:.2f} s", f"{max(times):.2f} s", experiments]
    print_table(["interactions", "median", "95%", "worst", "experiments, all finished"], [row])
    print("Memory in MB at each tenth:", *(f"{each:.0f}" for each in megabytes))
    print_costs()
