"""Records the public Python and command-line interface, which every later release must keep.

    python tests/python/promises.py VERSION

Run it with the build of that release. It writes ``tests/promises/VERSION.json``, with one line for
each name, and never replaces a record that exists.
"""

import inspect
import json
import sys
import typing
from inspect import Parameter
from pathlib import Path

import models
import numpy as np
import polars as pl
from sklearn.base import clone

import factorwood as fw
from factorwood._cli.commands import group
from factorwood._registry import KINDS

FOLDER = Path(__file__).parents[1] / "promises"


class Unstated:
    """The default of a keyword that only a TypedDict declares. It is recorded as ``...``."""

    def __repr__(self):
        return "..."


def signature(function):
    """The parameters without annotations, and with ``**options: Unpack[...]`` spelled out."""
    parameters = []
    for parameter in inspect.signature(function).parameters.values():
        if "Unpack[" in str(parameter.annotation):
            (options,) = typing.get_args(typing.get_type_hints(function)[parameter.name])
            parameters += [
                Parameter(name, Parameter.KEYWORD_ONLY, default=Unstated())
                for name in options.__annotations__
            ]
        else:
            parameters.append(parameter.replace(annotation=Parameter.empty))
    return str(inspect.Signature(parameters))


def members(name, cls):
    """A class's public members. Those from scikit-learn have no signature of ours to keep."""
    for member in dir(cls):
        if not member.startswith("_"):
            value = getattr(cls, member)
            ours = inspect.isroutine(value) and value.__module__.startswith("factorwood")
            yield f"{name}.{member}", signature(value) if ours else "attribute"


def fitted_estimators():
    """Each class of estimator, fitted, since some attributes exist only on the instance."""
    for model in models.MODELS:
        yield clone(model).fit(models.frame_for(model, rows=100), "y")
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.random((60, 16)))
    for transformer in (
        fw.FeatureScreener(),
        fw.CRFScanner(shape=(4, 4), n_centers=2),
        fw.MultiGrainedScanner(shape=(4, 4), n_estimators=2),
    ):
        yield transformer.fit(frame, np.arange(60) % 2)


def names(module):
    """A module's public names, each with its signature or with what it is."""
    for member in dir(module) if module is fw else module.__all__:
        name, value = f"{module.__name__}.{member}", getattr(module, member)
        if inspect.ismodule(value):
            yield name, "module"
            yield from names(value)
        else:
            yield name, signature(value) if callable(value) else "attribute"
            if inspect.isclass(value):
                yield from members(name, value)


def python():
    found = dict(names(fw))
    for estimator in fitted_estimators():
        for member in vars(estimator):
            if member.endswith("_") and not member.startswith("_"):
                found[f"factorwood.{type(estimator).__name__}.{member}"] = "attribute"
    return dict(sorted(found.items()))


def command(name, context):
    """A command, its arguments by position, its options by each spelling, and its subcommands."""
    yield name, {}
    position = 0
    for parameter in context.command.get_params(context):
        info = parameter.to_info_dict()
        facts = {"takes": "flag" if info.get("is_flag") else info["type"]["name"]}
        facts["multiple"] = info["multiple"] or info["nargs"] == -1
        facts["required"] = info["required"]
        facts["default"] = bool(info["default"]) if info.get("is_flag") else info["default"]
        facts |= {
            key: info["type"][key] for key in ("choices", "min", "max") if key in info["type"]
        }
        if info["param_type_name"] == "argument":
            position += 1
            yield f"{name} #{position}", facts
        else:
            for spelling in sorted(info["opts"] + info["secondary_opts"]):
                yield f"{name} {spelling}", facts
    for word, child in getattr(context.command, "commands", {}).items():
        yield from command(f"{name} {word}", type(context)(child, parent=context))


def command_line():
    found = dict(command("factorwood", group.context_class(group, **group.context_settings)))
    for kind, classes in KINDS.items():
        for task, name in zip(("classification", "regression"), classes, strict=True):
            if name is not None:
                settings = list(getattr(fw, name)().get_params(deep=False))
                found[f"factorwood fit {kind} --task {task} --set"] = {"choices": settings}
    return found


def interface():
    """The installed build's interface, as a record holds it."""
    return json.loads(json.dumps(python() | command_line()))


def main(version):
    lines = [f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in interface().items()]
    with open(FOLDER / f"{version}.json", "x") as file:
        file.write("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
