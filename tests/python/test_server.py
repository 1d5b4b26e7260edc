"""The example HTTP service gives Python's scores, and refuses bad requests."""

import http.client
import json
import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import golden
import numpy as np
import pytest

MANIFEST = Path(__file__).parents[2] / "rust/examples/server/Cargo.toml"


@pytest.fixture(scope="module")
def serve(tmp_path_factory):
    """Starts the service on a free loopback port, and gives a function that sends it a request."""
    if not shutil.which("cargo"):
        pytest.skip("building the service needs cargo")
    command = ["cargo", "build", "--manifest-path", MANIFEST, "--message-format=json"]
    built = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True)
    (program,) = filter(None, (json.loads(m).get("executable") for m in built.stdout.splitlines()))

    @contextmanager
    def serve(name):
        path = tmp_path_factory.mktemp("served") / "model.fw"
        path.write_bytes(golden.fitted(name)[0])
        with subprocess.Popen([program, path, "0"], stdout=subprocess.PIPE, text=True) as server:
            try:
                host, port = server.stdout.readline().rpartition("/")[2].split(":")
                assert host == "127.0.0.1"
                yield lambda *arguments, **options: request(int(port), *arguments, **options)
            finally:
                server.kill()

    serve.program = program
    return serve


def request(port, body=None, path="/score", kind="application/json"):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        text = body if body is None or isinstance(body, str) else json.dumps(body)
        connection.request("GET" if body is None else "POST", path, text, {"Content-Type": kind})
        response = connection.getresponse()
        return response.status, json.loads(response.read())


@pytest.mark.parametrize("name", golden.EXAMPLES)
def test_concurrent_requests_get_pythons_scores(serve, name):
    _, rows, scores = golden.fitted(name)
    picks = [np.random.default_rng(n).integers(len(rows), size=1 + n % 5) for n in range(48)]
    with serve(name) as send, ThreadPoolExecutor(16) as clients:
        answers = list(clients.map(lambda pick: send({"rows": [rows[i] for i in pick]}), picks))
    for pick, (status, answer) in zip(picks, answers, strict=True):
        assert status == 200, answer
        np.testing.assert_allclose(answer["scores"], np.array(scores)[pick], rtol=1e-6, atol=1e-7)


def test_bad_requests_are_refused_and_the_service_goes_on(serve):
    row = golden.fitted("fm")[1][0]
    with serve("fm") as send:
        for body, status, message in [
            ("{rows", 400, "JSON"),
            ({"lines": []}, 422, "unknown field `lines`"),
            ({"rows": [row, {"town": "Oslo"}]}, 422, 'row 1: there is no column "shop_id"'),
            ({"rows": [row | {"size": "big"}]}, 422, 'row 0: column "size": found "big"'),
            ({"rows": [row | {"tags": [["a"]]}]}, 422, "flat list"),
            ({"rows": [{}] * 10_001}, 413, "10001 rows"),
            (" " * (2**20 + 1), 413, "limit"),
        ]:
            found, answer = send(body)
            assert (found, message in answer["error"]) == (status, True), answer
        assert send({"rows": []}, kind="text/plain")[0] == 415
        assert send({"rows": [row | {"shop_id": 2**64 - 1}]})[0] == 200
        _, model = send(path="/model")
    assert (model["kind"], model["classes"]) == ("fm", ["low", "mid"])
    assert model["columns"][2] == {"name": "size", "kind": "number"}


def test_a_file_that_is_no_model_stops_it_with_one_line(serve):
    ended = subprocess.run([serve.program, os.devnull], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr.count("\n")) == (1, 1)
    assert "not a factorwood model file" in ended.stderr
