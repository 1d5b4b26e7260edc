"""How the server starts, takes up a new file, and stops."""

import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import golden
import numpy as np
import pytest
from service import COMMAND, answer_on, head, saved, serving, wait_until

FM, FFM = saved("fm"), saved("ffm-resumable")
BODY = json.dumps({"rows": FM[2][:4]}).encode()

unix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and links")


def is_from(model, answer):
    return np.allclose(answer["scores"], golden.score(model, FM[2][:4]), rtol=1e-5)


def test_swaps_drop_no_request_and_mix_no_models(tmp_path):
    done = threading.Event()

    def client():
        answers = set()
        with server.connect() as stream:
            while not done.is_set():
                stream.sendall(head(len(BODY)) + BODY)
                answers.add(answer_on(stream))
        return answers

    with serving(tmp_path, FM[0]) as server, ThreadPoolExecutor(4) as clients:
        running = [clients.submit(client) for _ in range(4)]
        try:
            for content, *_ in [FFM, FM] * 3:
                server.take_up(content)
        finally:
            done.set()
        statuses, bodies = zip(*set.union(*(one.result() for one in running)), strict=True)
        assert server.metrics()[("model_version",)] == 7
    assert statuses == (200, 200)
    for _, model, _ in (FM, FFM):
        assert sum(is_from(model, json.loads(body)) for body in bodies) == 1


def test_the_old_model_stays_while_the_file_is_damaged_or_gone(tmp_path):
    flipped = FFM[0][:-1] + bytes([FFM[0][-1] ^ 1])
    with serving(tmp_path, FM[0]) as server:
        for count, content in enumerate([FFM[0][:-99], flipped, b"", None], 1):
            server.path.unlink() if content is None else server.replace(content)
            wait_until(lambda n=count: server.metrics()[("model_load_failures_total",)] == n)
            assert "still serving version 1" in server.process.stderr.readline()
            assert server.ask("/health") == {"status": "ok", "version": 1, "stale": True}
            assert is_from(FM[1], server.ask("/score", BODY))
        server.path.write_bytes(FFM[0])
        wait_until(lambda: server.ask("/health") == {"status": "ok", "version": 2, "stale": False})
        assert is_from(FFM[1], server.ask("/score", BODY))


@unix
def test_a_link_that_is_pointed_elsewhere(tmp_path):
    with serving(tmp_path, FM[0]) as server:
        (tmp_path / "link").symlink_to(golden.FOLDER / "ffm-resumable.fw")
        (tmp_path / "link").replace(server.path)
        wait_until(lambda: server.ask("/model")["kind"] == "ffm")


@unix
@pytest.mark.parametrize(("name", "status"), [("SIGTERM", 0), ("SIGINT", 130)])
def test_a_signal_lets_requests_finish(tmp_path, name, status):
    with serving(tmp_path, FM[0]) as server, server.connect() as busy, server.connect() as idle:
        busy.sendall(head(len(BODY)) + BODY[:10])
        server.process.send_signal(signal.Signals[name])
        assert "draining" in server.process.stderr.readline()
        with pytest.raises(ConnectionRefusedError):
            server.connect()
        assert idle.recv(1) == b""
        busy.sendall(BODY[10:])
        assert is_from(FM[1], json.loads(answer_on(busy)[1]))
        assert server.process.wait(30) == status


@unix
def test_a_second_signal_ends_it_at_once(tmp_path):
    with serving(tmp_path, FM[0], "--timeout", "600") as server, server.connect() as busy:
        busy.sendall(head(100))
        server.process.terminate()
        assert "draining" in server.process.stderr.readline()
        server.process.terminate()
        assert server.process.wait(30) == 1


def test_what_stops_it_from_starting_gets_one_line(tmp_path):
    with serving(tmp_path, FM[0]) as server:
        for arguments, env, status, message in [
            ([os.devnull], {}, 1, "not a factorwood model file"),
            ([tmp_path / "none.fw"], {}, 1, "none.fw"),
            ([server.path, "--port", str(server.address[1])], {}, 1, "cannot listen"),
            ([server.path, "--port", "0"], {"FACTORWOOD_TOKEN": ""}, 1, "FACTORWOOD_TOKEN"),
            ([server.path, "--timeout", "0"], {}, 2, "from 0.001"),
            ([], {}, 2, "<FILE>"),
        ]:
            options = {"capture_output": True, "text": True, "timeout": 30}
            ended = subprocess.run([*COMMAND, *arguments], env=os.environ | env, **options)
            assert (ended.returncode, ended.stderr.count("\n")) == (status, 1), ended.stderr
            assert message in ended.stderr


@pytest.mark.parametrize(
    ("name", "port"), [("factorwood-serve", ["--port", "0"]), ("factorwood-server", ["0"])]
)
def test_the_programs_that_need_no_python(built, tmp_path, name, port):
    with serving(tmp_path, FM[0], command=[built(name)], port=port) as server:
        assert is_from(FM[1], server.ask("/score", BODY))
