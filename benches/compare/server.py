"""The server under wrk on loopback: beside FastAPI, and while its model is replaced.

It needs Linux, two cores, `wrk`, and `pip install fastapi "uvicorn[standard]"`.
"""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import harness
import numpy as np

import factorwood as fw

SIZES = (200_000, 20_000, 5_000, 1_000, 300, 100, 50, 24, 12, 7, 3, 2)
FOLDER = tempfile.TemporaryDirectory()
MODEL = Path(FOLDER.name, "model.fw")
SERVER_CORE, CLIENT_CORE = sorted(os.sched_getaffinity(0))[:2]

# The fastest way that FastAPI has: no thread pool, no validation and no encoder of its own.
APP = """
import json, polars as pl, factorwood as fw
from fastapi import FastAPI, Request, Response

app, model = FastAPI(), fw.load("model.fw").set_params(n_jobs=1)

@app.post("/score")
async def score(request: Request):
    scores = model.predict_proba(pl.DataFrame(json.loads(await request.body())["rows"]))
    return Response(json.dumps({"scores": scores.tolist()}), media_type="application/json")

@app.post("/nothing")
async def nothing(request: Request):
    return Response(await request.body() and "{}", media_type="application/json")
"""

# wrk sends the lines of a file in turn.
SCRIPT = """
local requests, at = {}, 0
function init()
  for body in io.lines("bodies") do
    requests[#requests + 1] = wrk.format("POST", nil, {["Content-Type"] = "application/json"}, body)
  end
end
function request()
  at = at % #requests + 1
  return requests[at]
end
function done(summary, latency)
  local e = summary.errors
  print(summary.requests, summary.duration / 1e6, latency:percentile(99) / 1e3,
        e.connect + e.read + e.write + e.status + e.timeout)
end
"""


def fitted(part):
    """The bytes of an FM's file."""
    model = fw.FMClassifier(max_epochs=1, learning_rate=0.1, l2=0.01, random_state=0)
    model.fit(fw.datasets.make_clicks(400_000, sizes=SIZES, part=part), "label").save(MODEL)
    return MODEL.read_bytes()


def bodies(rows):
    """Different requests, of so many rows each."""
    frame = fw.datasets.make_clicks(20_000, sizes=SIZES, part=9).drop("label")
    return [{"rows": part.to_dicts()} for part in frame.iter_slices(rows)]


def on_core(core):
    return {"cwd": FOLDER.name, "preexec_fn": lambda: os.sched_setaffinity(0, [core])}


@contextmanager
def running(*arguments):
    """A Python module's server on one core. Gives its process and its port."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [sys.executable, "-m", *arguments, "--port", str(port)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, **on_core(SERVER_CORE)) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield server, port
        finally:
            server.terminate()


def ask(port, path, body=None):
    data, headers = body and json.dumps(body).encode(), {"Content-Type": "application/json"}
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", data, headers)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
        return json.load(answer)


def wrk(port, path, sent, seconds):
    """The requests, their rate, the 99th percentile of their milliseconds, and the failures."""
    Path(FOLDER.name, "bodies").write_text("\n".join(map(json.dumps, sent)))
    Path(FOLDER.name, "post.lua").write_text(SCRIPT)
    command = f"wrk -t1 -c32 -d{seconds}s -s post.lua http://127.0.0.1:{port}{path}".split()
    printed = subprocess.check_output(command, text=True, **on_core(CLIENT_CORE))
    count, took, latency, failures = map(float, printed.splitlines()[-1].split())
    return int(count), count / took, latency, int(failures)


def requests():
    """Requests a second, on one core"""
    fitted(0)
    Path(FOLDER.name, "app.py").write_text(APP)
    peer = "uvicorn app:app --no-access-log --log-level error --loop uvloop --http httptools"
    lines = []
    with running("factorwood", "serve", MODEL) as (_, ours), running(*peer.split()) as (_, theirs):
        for rows in (1, 10, 100):
            sent = bodies(rows)
            scores = (ask(port, "/score", sent[0])["scores"] for port in (ours, theirs))
            np.testing.assert_allclose(*scores, rtol=1e-6)
            results = [wrk(port, "/score", sent, 5) for port in (ours, theirs)]
            assert not any(failures for *_, failures in results)
            shown = (f"{rate:,.0f} ({latency:.1f} ms)" for _, rate, latency, _ in results)
            lines.append([rows, *shown, f"{results[0][1] / results[1][1]:.1f}"])
        idle = wrk(theirs, "/nothing", bodies(1), 3)[1]
    harness.table(["Rows in a request", "factorwood", "FastAPI", "Ratio"], lines)
    print(f"FastAPI with no model: {idle:,.0f} a second\n")


def misbehave(port, until):
    """Sends slow, oversized and malformed requests. Counts the statuses that each kind gets."""
    head = b"POST /score HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
    kinds = {
        "slow": head % 99 + b"{",
        "oversized": head % 2_000_000 + b" " * 2_000_000,
        "malformed": head % 5 + b"{rows",
    }
    found = Counter()
    while time.monotonic() < until:
        streams = [(kind, socket.create_connection(("127.0.0.1", port))) for kind in [*kinds] * 20]
        for kind, stream in streams:
            stream.sendall(kinds[kind])
        for kind, stream in streams:
            with stream:
                found[kind, int(stream.recv(999).split()[1])] += 1
    return dict(found)


def swaps():
    """A minute of load, with ten swaps and bad requests"""
    files, sent, memory = [fitted(1), fitted(0)], bodies(1), []
    with running("factorwood", "serve", MODEL) as (server, port), ThreadPoolExecutor() as pool:
        load = pool.submit(wrk, port, "/score", sent, 60)
        refused = pool.submit(misbehave, port, time.monotonic() + 50)
        for swap in range(11):
            time.sleep(5)
            status = Path(f"/proc/{server.pid}/status").read_text()
            memory.append(round(int(re.search(r"VmRSS:\s*(\d+)", status)[1]) * 1024 / 1e6))
            if swap < 10:
                MODEL.with_name("next").write_bytes(files[swap % 2])
                MODEL.with_name("next").replace(MODEL)
        count, _, latency, failures = load.result()
        print(f"{count:,} requests, {failures} failed, 99 % within {latency:.1f} ms")
        print(f"file {len(files[0]) / 1e6:.0f} MB, version {ask(port, '/health')['version']}")
        print(f"resident MB at first and after each swap: {memory}")
        print(f"bad requests, by kind and status: {refused.result()}\n")


if __name__ == "__main__":
    harness.main(requests, swaps)
