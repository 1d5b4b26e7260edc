"""Scripts that run in a process of their own, since they limit it or might end it."""

import os
import subprocess
import sys
import textwrap

import pytest

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and resource limits")

START = """
import os, pickle, resource, sys
import numpy as np, polars as pl
import factorwood as fw

def megabytes(field):
    lines = dict(line.split(":") for line in open("/proc/self/status"))
    return int(lines[field].split()[0]) / 1000

def allow(more, field="VmSize", limit=resource.RLIMIT_AS):
    resource.setrlimit(limit, (int((megabytes(field) + more) * 1e6), resource.RLIM_INFINITY))
"""


def printed_by(script, folder, **variables):
    env = os.environ | {"OMP_NUM_THREADS": "1"} | variables
    command = [sys.executable, "-c", START + textwrap.dedent(script)]
    ended = subprocess.run(
        command, cwd=folder, env=env, capture_output=True, text=True, timeout=120
    )
    assert ended.returncode == 0, ended.stderr
    return ended.stdout.splitlines()
