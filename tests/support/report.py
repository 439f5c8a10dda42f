"""Results with known values, and a headless Chromium to show their pages in."""

import json
import os
import select
import subprocess
from pathlib import Path

import numpy as np
from lxml import html

from scorep_sigclust.model.calltree import CallTree
from scorep_sigclust.model.classes import members
from scorep_sigclust.model.definitions import Region, System, SystemNode
from scorep_sigclust.model.profile import Profile
from scorep_sigclust.model.result import Cluster, Result
from scorep_sigclust.model.run import PARTNER_ROW, Run
from scorep_sigclust.outputs.report.page import render
from scorep_sigclust.plugin import Context, Registry
from support import need_tool

ROOT = Region("app", paradigm="measurement", role="artificial")
WORK, SEND, INIT = Region("work"), Region("MPI_Send", paradigm="mpi"), Region("MPI_Init", paradigm="mpi")


def make_run(regions, time, kinds=("thread",), per_node=4, node_name="node", pairs=(), **fields):
    """`time` is [locations, regions]. The first region calls the others, and each rank has these `kinds`."""
    time = np.asarray(time, float)
    ranks = len(time) // len(kinds)
    system = System(
        [SystemNode(f"{node_name}{n}", "node", None) for n in range(-(-ranks // per_node))],
        [f"MPI Rank {rank}" for rank in range(ranks)],
        np.arange(ranks) // per_node,
        np.arange(ranks + 1) * len(kinds),
        [*kinds] * ranks,
        [*kinds] * ranks,
    )
    tree = CallTree(np.array([-1] + [0] * (len(regions) - 1)), list(regions), [()] * len(regions))
    rows = np.array([(a, b, 1, size, 0, 0) for a, b, size in pairs], PARTNER_ROW)
    profile = Profile.of_arrays(system, {"time": time})
    return Run(
        Path("/runs/demo/traces.otf2"),
        "trace",
        system,
        tree,
        profile,
        {},
        partners=lambda: iter([rows]),
        **fields,
    )


def make_result(run, labels, reason="a reason"):
    clusters = [
        Cluster(ranks, int(ranks[0]), reason, id=n) for n, ranks in enumerate(members(np.asarray(labels)))
    ]
    return Result(run, {}, "pattern", clusters, sorted(cluster.representative for cluster in clusters))


def rendered(result):
    return render(result, Context(result.settings, Registry(), None, None))


def page_of(result):
    return html.fromstring(rendered(result))


def text_of(element):
    return " ".join(" ".join(element.itertext()).split())


def section(page, name):
    return text_of(page.get_element_by_id(name))


class Browser:
    """Speaks the DevTools protocol over Chromium's descriptors 3 and 4, so that it needs no port."""

    def __init__(self, directory):
        command = [need_tool("chromium"), "--headless", "--remote-debugging-pipe", "--disable-gpu"]
        command += [f"--user-data-dir={directory}", "--host-resolver-rules=MAP * ~NOTFOUND"]
        command += ["--disable-quic", "--no-first-run", "--disable-background-networking"]
        command += ["--disable-component-update", "--disable-sync"]
        command += ["--disable-dev-shm-usage", *["--no-sandbox"] * (os.geteuid() == 0)]
        self._process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self._unread, self._last_id, self._session, self.events = b"", 0, {}, []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **target, flatten=True)
        for domain in ("Page", "Network", "Log", "Runtime"):
            self.call(f"{domain}.enable")

    def call(self, method, **params):
        self._last_id += 1
        message = {"id": self._last_id, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        while (answer := self._receive()).get("id") != self._last_id:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            assert select.select([self._process.stdout], [], [], 120)[0], "Chromium does not answer"
            chunk = self._process.stdout.read(1 << 20)
            assert chunk, "Chromium has ended"
            self._unread += chunk
        text, _, self._unread = self._unread.partition(b"\0")
        self.events.append(json.loads(text))
        return self.events[-1]

    def resize(self, width):
        self.call(
            "Emulation.setDeviceMetricsOverride", width=width, height=900, deviceScaleFactor=1, mobile=False
        )

    def open(self, path, width=1200):
        self.resize(width)
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self._receive()

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    @property
    def requests(self):
        urls = [params["request"]["url"] for params in self.seen("Network.requestWillBeSent")]
        return [url for url in urls if not url.startswith("data:")]

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def mouse(self, kind, selector, share):
        """Move, press or release the mouse at some share of an element's width."""
        box = self.evaluate(
            f"{{ const found = document.querySelector({selector!r}); found.scrollIntoViewIfNeeded();"
            "found.getBoundingClientRect().toJSON() }"
        )
        x, y = box["x"] + share * box["width"], box["y"] + 8
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, button="left", clickCount=1)

    def close(self):
        self._process.stdin.close()  # Chromium ends with its pipe
        try:
            self._process.wait(20)
        finally:
            self._process.kill()
            self._process.stdout.close()
