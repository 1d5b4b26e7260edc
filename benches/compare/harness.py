"""What the comparisons share: the data, timing, peers in other environments, and tables.

``FACTORWOOD_DATA`` names the folder of data sets. ``THREADS`` (default 2) is given to every tool.
A peer that needs its own environment is run by the interpreter that ``<PEER>_PYTHON`` names.
"""

import argparse
import itertools
import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

THREADS = int(os.environ.get("THREADS", "2"))
for _variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"):
    os.environ.setdefault(_variable, str(THREADS))

_START = """
import json, re, sys, time
globals().update(json.loads(sys.argv[1]))
result = {}

def memory_mb(key):
    with open("/proc/self/status") as status:
        return int(re.search(key + r":\\s*(\\d+)", status.read())[1]) * 1024 / 1e6
"""
_REPORT = """
result["peak_mb"] = memory_mb("VmHWM")
print("\\nRESULT " + json.dumps(result))
"""


def data(name):
    """The path of a data set, such as ``"clicks/frappe-train.csv.gz"``."""
    if "FACTORWOOD_DATA" not in os.environ:
        sys.exit("set FACTORWOOD_DATA to the folder of data sets")
    return Path(os.environ["FACTORWOOD_DATA"], name)


def timed(work, repeats=1):
    """The last result of ``work()``, and its least time in seconds."""
    best = float("inf")
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        best = min(best, time.perf_counter() - start)
    return result, best


def isolated(code, *, peer=None, env=None, **arguments):
    """Run ``code`` in a new process, with ``arguments`` and ``THREADS`` as its globals.

    The code fills the dict ``result``, which comes back with ``peak_mb``: the process's peak
    resident memory (Linux only). ``memory_mb("VmRSS")`` gives the code its present memory.
    """
    python = os.environ.get(f"{peer.upper()}_PYTHON", sys.executable) if peer else sys.executable
    given = json.dumps({"THREADS": THREADS, **arguments}, default=str)
    done = subprocess.run(
        [python, "-c", _START + textwrap.dedent(code) + _REPORT, given],
        env={"USER": "bench", **os.environ, **(env or {})},
        capture_output=True,
        text=True,
    )
    if done.returncode:
        sys.exit(f"{peer or 'factorwood'} failed:\n{done.stderr[-2000:]}")
    return json.loads(done.stdout.rpartition("\nRESULT ")[2].splitlines()[0])


def table(header, rows):
    """Print a Markdown table."""
    for row in itertools.chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print(flush=True)


def main(*parts):
    """Run the functions that the command line names, or all of them."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("parts", nargs="*", metavar="|".join(by_name))
    for name in parser.parse_args().parts or by_name:
        if name not in by_name:
            parser.error(f"there is no part {name}")
        print(f"## {by_name[name].__doc__ or name}\n", flush=True)
        by_name[name]()
