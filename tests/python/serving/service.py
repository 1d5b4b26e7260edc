"""A server on a free loopback port, for the length of a test."""

import http.client
import json
import os
import socket
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import golden
from prometheus_client.parser import text_string_to_metric_families

import factorwood as fw

COMMAND = [sys.executable, "-m", "factorwood", "serve"]
JSON = {"Content-Type": "application/json"}


def saved(name):
    """A golden example: the bytes of its file, its model and its rows."""
    path = golden.FOLDER / f"{name}.fw"
    rows = json.loads(path.with_suffix(".json").read_text())["rows"]
    return path.read_bytes(), fw.load(path), rows


def as_text(cell):
    if isinstance(cell, bool):
        return str(cell).lower()
    return cell if isinstance(cell, list) else "" if cell is None else str(cell)


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def head(length, path="/score"):
    lines = [f"POST {path} HTTP/1.1", "Host: x", "Content-Type: application/json"]
    return "\r\n".join([*lines, f"Content-Length: {length}", "", ""]).encode()


def answer_on(stream):
    """The status and the body of the next answer on a socket."""
    with http.client.HTTPResponse(stream) as response:
        response.begin()
        return response.status, response.read().decode()


class Service:
    def __init__(self, process, path):
        self.process, self.path = process, path
        host, port = process.stdout.readline().rpartition("/")[2].split(":")
        assert host == "127.0.0.1"
        self.address = host, int(port)

    def connect(self):
        return socket.create_connection(self.address, timeout=30)

    def send(self, path, body=None, headers=JSON):
        """A GET, or with a body a POST. Gives the status and the answer."""
        text = body if body is None or isinstance(body, str | bytes) else json.dumps(body)
        with closing(http.client.HTTPConnection(*self.address, timeout=30)) as connection:
            connection.request("GET" if body is None else "POST", path, text, headers)
            response = connection.getresponse()
            is_json = response.headers["Content-Type"] == "application/json"
            return response.status, (json.loads if is_json else bytes.decode)(response.read())

    def ask(self, path, body=None):
        status, answer = self.send(path, body)
        assert status == 200, answer
        return answer

    def metrics(self):
        """Each sample, by its name without the prefix and the values of its labels."""
        families = text_string_to_metric_families(self.ask("/metrics"))
        samples = (sample for family in families for sample in family.samples)
        return {(s.name.removeprefix("factorwood_"), *s.labels.values()): s.value for s in samples}

    def replace(self, content):
        self.path.with_name("next").write_bytes(content)
        self.path.with_name("next").replace(self.path)

    def take_up(self, content):
        version = self.ask("/health")["version"]
        self.replace(content)
        wait_until(lambda: self.ask("/health")["version"] > version)


@contextmanager
def serving(folder, content, *options, command=COMMAND, port=("--port", "0"), token=None):
    (path := folder / "served.fw").write_bytes(content)
    env = {name: value for name, value in os.environ.items() if name != "FACTORWOOD_TOKEN"}
    env |= {"FACTORWOOD_TOKEN": token} if token else {}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*command, path, *port, *options], env=env, **pipes) as process:
        try:
            yield Service(process, path)
        finally:
            process.kill()
