"""The commands' arguments and help. Each imports what it needs when it runs."""

from __future__ import annotations

from typing import Any

import click

from .. import __version__, _core
from .._registry import KINDS
from .process import exiting_on_signals

_file = click.argument("file")
_data = click.argument("data")
_out = click.option("--out", required=True, metavar="FILE", help="The model file to write.")
_csv_out = click.option("--out", metavar="CSV", help="Where to write. Default: standard output.")
_read = click.option(
    "--read",
    multiple=True,
    metavar="NAME=VALUE",
    help="Override how DATA is read: separator, header, encoding, decimal and so on. Repeatable.",
)
_target = click.option(
    "--target", metavar="COLUMN", help="The target's column, if it is not named as in training."
)
_weight = click.option("--weight", metavar="COLUMN", help="A column of row weights.")


def _weight_as_trained(command: Any) -> Any:
    text = "A column of row weights. Default: the one of training, if DATA has it."
    command = click.option("--unweighted", is_flag=True, help="Give every row the weight 1.")(
        command
    )
    return click.option("--weight", metavar="COLUMN", help=text)(command)


def _all_settings(settings: tuple[str, ...], more: tuple[str, ...]) -> tuple[str, ...]:
    """One ``--set`` may be followed by several pairs, which arrive as arguments."""
    if more and not (settings and all("=" in pair for pair in more)):
        raise click.UsageError(
            f"unexpected argument {more[0]!r}; a glob of parts must be in quotes"
        )
    return settings + more


class _Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="factorwood %(version)s")
@click.pass_context
def group(context: click.Context) -> None:
    """Boosted trees, factorization machines, recommenders and deep forests for CPUs.

    DATA is a CSV, TSV, Parquet, JSON Lines, Excel, libsvm or libffm file, a quoted glob of parts, a
    folder of Parquet or JSON Lines, or - for standard input. FILE is a model file.
    """
    # The server handles signals itself.
    if context.invoked_subcommand != "serve":
        context.with_resource(exiting_on_signals())


@group.command()
@click.option("--keep", metavar="FOLDER", help="Leave the data and the models in this new folder.")
def demo(keep: str | None) -> None:
    """Train and serve three models, on generated data."""
    from .demo import run

    run(keep)


@group.command(epilog=f"MODEL is one of: {', '.join(KINDS)}.")
@click.argument("model", metavar="MODEL", type=click.Choice(list(KINDS)))
@_data
@click.option(
    "--target", metavar="COLUMN", help="The column to predict. libsvm and libffm have their own."
)
@_out
@click.option("--valid", metavar="DATA", help="Rows to stop early by, and to report scores on.")
@click.option(
    "--task",
    type=click.Choice(["classification", "regression"]),
    help="By default it is read from the target.",
)
@_weight
@click.option("--items", metavar="DATA", help="For recommender: a table of the items' features.")
@click.option("--resumable", is_flag=True, help="Keep what `update` needs in the model file.")
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=VALUE",
    help="A parameter of the Python estimator, such as rank=32 or ignore=a,b. Repeatable.",
)
@_read
@click.argument("more_settings", nargs=-1, metavar="")
def fit(settings: tuple[str, ...], more_settings: tuple[str, ...], **arguments: Any) -> None:
    """Train a model on DATA and save it."""
    settings = _all_settings(settings, more_settings)
    from .train import fit

    fit(settings=settings, **arguments)


@group.command()
@_file
@_data
@_out
@_target
@_weight_as_trained
@click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=VALUE",
    help="Change half_life, max_categories or min_count from now on. Repeatable.",
)
@_read
@click.argument("more_settings", nargs=-1, metavar="")
def update(settings: tuple[str, ...], more_settings: tuple[str, ...], **arguments: Any) -> None:
    """Go on training a resumable model, in one pass over DATA."""
    settings = _all_settings(settings, more_settings)
    from .train import update

    update(settings=settings, **arguments)


@group.command()
@_file
@_data
@_csv_out
@click.option(
    "--keep", multiple=True, metavar="COLUMN...", help="Columns of DATA to copy to the output."
)
@click.option("--explain", is_flag=True, help="Add each column's contribution to the score.")
@click.option(
    "--label",
    metavar="CLASS",
    help="The class to explain. Default: the second of two, or else each row's prediction.",
)
@_read
@click.argument("more_kept", nargs=-1, metavar="")
def predict(keep: tuple[str, ...], more_kept: tuple[str, ...], **arguments: Any) -> None:
    """Write a prediction for each row of DATA, as CSV."""
    if more_kept and not keep:
        raise click.UsageError(
            f"unexpected argument {more_kept[0]!r}; a glob of parts must be in quotes"
        )
    if arguments["label"] is not None and not arguments["explain"]:
        raise click.UsageError("--label goes with --explain")
    from .score import predict

    predict(keep=list(dict.fromkeys(keep + more_kept)), **arguments)


@group.command()
@_file
@_data
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option(
    "--details",
    is_flag=True,
    help="Add the missing shares, training's shares and the weight column to the JSON.",
)
@click.option(
    "-k", type=click.IntRange(1), help="The length of a recommender's lists. Default: 20."
)
@_target
@_weight_as_trained
@_read
def evaluate(**arguments: Any) -> None:
    """Measure a model on DATA, and compare its columns with training's.

    Without the target, only the columns and the mean prediction are reported. For a recommender,
    DATA holds later events.
    """
    from .evaluate import evaluate

    evaluate(**arguments)


def _list_options(command: Any) -> Any:
    table = "A table with a header, of items or of pairs,"
    for option in (
        click.option("--exclude", metavar="DATA", help=f"{table} to leave out."),
        click.option("--candidates", metavar="DATA", help=f"{table} to choose from."),
        _csv_out,
        click.option(
            "-n", default=10, type=click.IntRange(1), show_default=True, help="Items per list."
        ),
    ):
        command = option(command)
    return command


@group.command()
@_file
@click.argument("users", nargs=-1, metavar="[USER...]")
@_list_options
@click.option(
    "--history",
    multiple=True,
    metavar="ITEM",
    help="List for these items, not for a user. Repeatable.",
)
def recommend(**arguments: Any) -> None:
    """List the best items for each USER, or for all users, as CSV."""
    if arguments["users"] and arguments["history"]:
        raise click.UsageError("give either users or --history, once for each item")
    from .lists import recommend

    recommend(**arguments)


@group.command()
@_file
@click.argument("items", nargs=-1, metavar="[ITEM...]")
@_list_options
def similar(**arguments: Any) -> None:
    """List the most similar items for each ITEM, or for all items, as CSV."""
    from .lists import similar

    similar(**arguments)


# The server reads its own arguments, so that they are the same with and without Python.
@group.command(add_help_option=False, context_settings={"ignore_unknown_options": True})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def serve(arguments: tuple[str, ...]) -> int:
    """Serve a model over HTTP."""
    return _core.serve(list(arguments))


@group.command()
@_file
def inspect(file: str) -> None:
    """Show a model's kind, parameters and columns."""
    from .describe import inspect

    inspect(file)
