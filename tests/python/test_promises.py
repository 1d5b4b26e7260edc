"""The Python and command-line interfaces of earlier releases still hold. See `promises.py`."""

import ast
import json

import promises
import pytest

RECORDS = sorted(promises.FOLDER.glob("*.json"))

# Defaults that were changed on purpose, as {(name, parameter): new default as source text}.
# An option or argument of the command line has its whole name, and the parameter "default".
CHANGED_DEFAULTS = {
    ("factorwood.MRMF", "ranks"): "(4, 8, 16, 32, 32)",
    ("factorwood.MRMF", "max_epochs"): "24",
}


def parse(signature):
    """The positional names; and for each parameter, whether it is a keyword, and its default."""
    arguments = ast.parse(f"def f{signature}: pass").body[0].args
    positional = [argument.arg for argument in arguments.posonlyargs + arguments.args]
    keywords = [argument.arg for argument in arguments.kwonlyargs]
    defaults = [None] * (len(positional) - len(arguments.defaults)) + arguments.defaults
    defaults = [node and ast.unparse(node) for node in defaults + arguments.kw_defaults]
    by_name = {argument.arg for argument in arguments.args + arguments.kwonlyargs}
    parameters = {
        name: (name in by_name, default)
        for name, default in zip(positional + keywords, defaults, strict=True)
    }
    variadic = {"*": arguments.vararg, "**": arguments.kwarg}
    return positional, parameters | {stars: (False, "...") for stars in variadic if variadic[stars]}


def signature_breaks(name, old, new, changed):
    (old_positional, old), (new_positional, new) = parse(old), parse(new)
    if gone := [parameter for parameter in old if parameter not in new]:
        yield f"lost {', '.join(gone)}"
        return
    if new_positional[: len(old_positional)] != old_positional:
        yield "positions changed"
    elif [parameter for parameter in new if parameter in old] != list(old):
        yield "order changed"
    for parameter, (by_name, default) in new.items():
        was_by_name, was = old.get(parameter, (False, "..."))
        if was_by_name and not by_name:
            yield f"{parameter} is no longer a keyword"
        if default is None and was is not None:
            yield f"{parameter} is now required"
        elif was not in (None, "...") and default != changed.get((name, parameter), was):
            yield f"{parameter} defaults to {default}"


def option_breaks(name, old, new, changed):
    for key, was in old.items():
        now = new.get(key)
        if key == "choices":
            kept = now is None or set(was) <= set(now)
        elif key == "default":
            kept = repr(now) == changed.get((name, key), repr(was))
        elif key == "required":
            kept = was or not now
        else:
            kept = now == was
        if not kept:
            yield f"{key} is now {now}"


def breaks(record, current, changed):
    """Each way in which a program written against `record` could fail on `current`."""
    found = []
    for name, old in record.items():
        new = current.get(name)
        if new is None:
            faults = ["gone"]
        elif isinstance(old, dict):
            faults = option_breaks(name, old, new, changed)
        elif old.startswith("(") and new.startswith("("):
            faults = signature_breaks(name, old, new, changed)
        else:
            faults = [] if old in (new, "attribute") else [f"is now {new}"]
        found += [f"{name}: {fault}" for fault in faults]
    for name, new in current.items():
        added_to_command = name not in record and name.rpartition(" ")[0] in record
        if added_to_command and new.get("required"):
            found.append(f"{name}: new and required")
    return found


@pytest.fixture(scope="module")
def current():
    return promises.interface()


def test_each_release_has_a_record():
    assert {"4012998", "0.2.0"} <= {path.stem for path in RECORDS}


@pytest.mark.parametrize("path", RECORDS, ids=lambda path: path.stem)
def test_the_released_interface_holds(path, current):
    assert breaks(json.loads(path.read_text()), current, CHANGED_DEFAULTS) == []


@pytest.mark.parametrize(
    ("new", "fault"),
    [
        ("(X, y=None, *, a=1, b=..., **more)", None),
        ("(X, y=None, z=0, *, a=1, c=2, b=3, **more)", None),
        ("(X=None, y=None, a=1, *, b=..., **more)", None),
        (None, "gone"),
        ("attribute", "is now attribute"),
        ("(X, y=None, *, b=..., **more)", "lost a"),
        ("(X, y=None, *, a=1, b=...)", "lost **"),
        ("(rows, y=None, *, a=1, b=..., **more)", "lost X"),
        ("(X, z=0, y=None, *, a=1, b=..., **more)", "positions changed"),
        ("(y=None, X=None, *, a=1, b=..., **more)", "positions changed"),
        ("(X, *, y=None, a=1, b=..., **more)", "positions changed"),
        ("(X, y=None, *, b=..., a=1, **more)", "order changed"),
        ("(X, /, y=None, *, a=1, b=..., **more)", "X is no longer a keyword"),
        ("(X, y, *, a=1, b=..., **more)", "y is now required"),
        ("(X, y=None, *, a=1, b=..., c, **more)", "c is now required"),
        ("(X, y=None, *, a=2, b=..., **more)", "a defaults to 2"),
    ],
)
def test_changes_to_a_signature(new, fault):
    record = {"f": "(X, y=None, *, a=1, b=..., **more)"}
    current = {"g": "(X)"} | ({"f": new} if new else {})
    assert breaks(record, current, {}) == ([f"f: {fault}"] if fault else [])


OPTION = {"takes": "choice", "multiple": True, "required": False, "default": 1, "choices": [1, 2]}


@pytest.mark.parametrize(
    ("name", "change", "fault"),
    [
        ("fit -n", {"choices": [3, 2, 1]}, None),
        ("fit -m", {}, None),
        ("serve -n", {"required": True}, None),
        ("fit -n", {"choices": [1]}, "choices is now [1]"),
        ("fit -n", {"takes": "flag"}, "takes is now flag"),
        ("fit -n", {"multiple": False}, "multiple is now False"),
        ("fit -n", {"required": True}, "required is now True"),
        ("fit -n", {"default": 2}, "default is now 2"),
        ("fit -m", {"required": True}, "new and required"),
    ],
)
def test_changes_to_a_command(name, change, fault):
    record = {"fit": {}, "fit -n": OPTION}
    current = record | {name: OPTION | change}
    assert breaks(record, current, {}) == ([f"{name}: {fault}"] if fault else [])


def test_a_listed_default_may_change_to_the_listed_value_only():
    record = {"f": "(a=1)", "fit -n": OPTION}
    changed = {("f", "a"): "2", ("fit -n", "default"): "2"}
    assert breaks(record, {"f": "(a=2)", "fit -n": OPTION | {"default": 2}}, changed) == []
    assert breaks(record, {"f": "(a=3)", "fit -n": OPTION | {"default": 3}}, changed) == [
        "f: a defaults to 3",
        "fit -n: default is now 3",
    ]
