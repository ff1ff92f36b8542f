import os
import sys
import urllib.request
from contextlib import ExitStack

import numpy as np
import psutil
import pytest
from websockets.sync.client import connect

from cartpole_core.cores import CORES
from cartpole_core.server.crowd import CROWD
from cartpole_core.server.frames import sheets_of
from cartpole_core.world.render import camera_for, sprite_sheet
from cartpole_core.world.task import Task
from tests.harness import dashboard, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux" or CORES < 2, reason="needs cores to choose from")


def side_processes_of(server):
    found = psutil.process_iter(["ppid", "cmdline"])  # A process that is ending has no command line.
    return [each for each in found if each.info["ppid"] == server.pid and "side_processes" in str(each.info["cmdline"])]


def test_a_crowds_pages_share_one_core_while_it_lasts_and_other_processes_draw_its_frames():
    every_core, task, states = os.sched_getaffinity(0), Task(), np.random.default_rng(0).normal(0, 0.1, (5, 4))
    with dashboard() as server, ExitStack() as tabs:

        def open_tab():
            tabs.enter_context(connect(f"ws{server.url[4:]}/_stcore/stream", subprotocols=["streamlit"], proxy=None))

        def frames_come_from_aside():
            states[0, 0] += 0.01
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                f"{server.url}/{sheets_of(task, states)[0]['url']}"
            ) as answer:
                assert answer.read() == sprite_sheet(camera_for(task), states[:, ::2])
            return any("pygame" in each.path for side in side_processes_of(server) for each in side.memory_maps())

        for _ in range(CROWD - 1):
            open_tab()
        assert (os.sched_getaffinity(server.pid), side_processes_of(server)) == (every_core, [])
        open_tab()
        assert len(os.sched_getaffinity(server.pid)) == 1
        wait_until(frames_come_from_aside, pause=0.2)
        assert all(os.sched_getaffinity(each.pid) == every_core for each in side_processes_of(server))
        tabs.close()
        wait_until(lambda: os.sched_getaffinity(server.pid) == every_core)
