"""Loads and uses seeded mutants of model files, under a cap on memory.

    python mutate.py COUNT SEED FILE...

Each FILE has a FILE.json of rows beside it. A mutant gets a fresh checksum, by the recipe in
docs/model-format.md, so that the checks behind the checksum are reached. It must be refused with a
ValueError, or else work. The last line printed is JSON: the counts, and any that did neither.
"""

import json
import os
import random
import resource
import struct
import sys
import warnings
from pathlib import Path

import numpy as np
import safetensors.numpy
import xxhash

DTYPES = {"u": "U", "i": "I", "f": "F"}
NUMBERS = [0, 1, 2, 255, 2**16, 2**31, 2**32 - 1, 2**63, 2**64 - 1, -1, 0.5, 1e300]


def unpack(content):
    (length,) = struct.unpack_from("<Q", content)
    metadata = json.loads(json.loads(content[8 : 8 + length])["__metadata__"]["factorwood"])
    return metadata, dict(sorted(safetensors.numpy.load(content).items()))


def pack(metadata, arrays):
    pieces = [json.dumps(metadata | {"checksum": ""}).encode()]
    for name, array in sorted(arrays.items()):
        dtype = f"{DTYPES[array.dtype.kind]}{8 * array.itemsize}"
        pieces += [name.encode(), dtype.encode(), array.tobytes()]
    checksum = xxhash.xxh3_128_hexdigest(b"".join(struct.pack("<Q", len(p)) + p for p in pieces))
    return safetensors.numpy.save(
        arrays, {"factorwood": json.dumps(metadata | {"checksum": checksum})}
    )


def change_array(array, rng):
    at = rng.randrange(len(array)) if len(array) else 0
    action = rng.randrange(8) if len(array) else 0
    if action < 3:
        return [
            np.append(array, np.zeros(1, array.dtype)),
            np.delete(array, slice(at, at + 1)),
            array[:0],
        ][action]
    array = array.copy()
    if action == 3:
        array[:] = array[at]
    elif array.dtype.kind == "f":
        array[at] = rng.choice([np.nan, np.inf, 0, -array[at], np.finfo(array.dtype).max])
    else:
        limits = np.iinfo(array.dtype)
        near = [int(array[at]) + 1, int(array[at]) - 1, int(array.max()) + 1, len(array), 0]
        value = rng.choice([*near, limits.max, limits.min, int(rng.choice(array))])
        array[at] = min(max(value, limits.min), limits.max)
    return array


def change_value(value, rng):
    if isinstance(value, dict | list) and value and rng.random() < 0.9:
        value = value.copy()
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if rng.random() < 0.1:
            del value[key]
        else:
            value[key] = change_value(value[key], rng)
        return value
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float) and rng.random() < 0.9:
        return rng.choice([*NUMBERS, value + 1, value - 1, 2 * value])
    return rng.choice([None, "", "text", [], {}, True, *NUMBERS[:3]])


def mutant(metadata, arrays, rng):
    """What was changed, and the file."""
    if rng.random() < 0.35:
        entries = metadata["entries"]
        name = rng.choice(list(entries))
        changed = change_value(entries[name], rng)
        what = f"{name} = {json.dumps(changed)[:400]}"
        return what, pack(metadata | {"entries": entries | {name: changed}}, arrays)
    name = rng.choice(list(arrays))
    if rng.random() < 0.05:
        return f"no {name}", pack(metadata, {k: v for k, v in arrays.items() if k != name})
    changed = change_array(arrays[name], rng)
    what = (
        f"{name}: {len(arrays[name])} -> {len(changed)}, {np.setdiff1d(changed, arrays[name])[:1]}"
    )
    return what, pack(metadata, arrays | {name: changed})


def use(model, X):
    """Everything that reads the file's contents. A damaged parameter may have the wrong type."""
    calls = [lambda: model.predict(X), lambda: model.recommend(n=3), model._fitted.__reduce__]
    calls += [lambda n=n: getattr(model, n) for n in dir(type(model)) if n[-1] == "_" != n[0]]
    calls += [lambda: model.similar_items(n=3), lambda: model.recommend_for([1, 2], n=30)]
    calls += [lambda: model.fold_in(X, np.ones(len(X))).predict(X)]
    calls += [lambda: model.partial_fit(X, model.predict(X)[::-1]).predict(X)]
    for call in calls:
        try:
            call()
        except (ValueError, TypeError, AttributeError, MemoryError):
            continue


def main(count, seed, *paths):
    sys.path.insert(0, str(Path(__file__).parents[1]))
    import golden

    import factorwood as fw

    warnings.simplefilter("ignore")
    used = int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE")
    resource.setrlimit(resource.RLIMIT_AS, (used + 2**31, used + 2**31))
    report = {"refused": 0, "opened": 0, "failures": []}
    for path in map(Path, paths):
        metadata, arrays = unpack(path.read_bytes())
        scratch = path.with_suffix(".mutant")
        scratch.write_bytes(pack(metadata, arrays))
        X = golden.as_input(fw.load(scratch), json.loads(path.with_suffix(".json").read_text()))
        rng = random.Random(f"{seed} {path.stem}")
        for _ in range(int(count)):
            what, content = mutant(metadata, arrays, rng)
            # If the process dies or hangs, this is the last line.
            print(path.stem, what, flush=True)
            scratch.write_bytes(content)
            try:
                use(fw.load(scratch).set_params(n_jobs=1), X)
                report["opened"] += 1
            except ValueError:
                report["refused"] += 1
            except BaseException as error:
                report["failures"].append(f"{path.stem}: {what}: {error!r}")
    print(json.dumps(report))


if __name__ == "__main__":
    main(*sys.argv[1:])
