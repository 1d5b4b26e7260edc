"""The ``factorwood`` command. Little is imported until a command runs, so help comes at once."""

from __future__ import annotations

import re
import sys
import warnings
from collections.abc import Sequence
from typing import NoReturn

import click

from .commands import group
from .process import buffered_stdout, discard_unwritten_output

# The library's messages name keyword arguments. Here these are given through an option.
_OPTIONS = {
    "--read": (
        "format|sheet|separator|header|skip_lines|encoding|decimal|quote|comment|missing|text"
    ),
    "--set": "categorical|numeric|ignore|user|item|time|hash_buckets|min_count|learning_rate|rank",
}


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    with warnings.catch_warnings(), buffered_stdout():
        warnings.showwarning = lambda message, *_, **__: _say("warning", str(message))
        sys.exit(_run(arguments))


def _run(arguments: Sequence[str] | None) -> int:
    try:
        status = group.main(arguments, prog_name="factorwood", standalone_mode=False)
        sys.stdout.flush()
        return status if isinstance(status, int) else 0
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message(), err=True)
        return error.exit_code
    except click.ClickException as error:
        _say("error", error.format_message())
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        return 130
    except BrokenPipeError:
        # The reader has what it wanted, as `head` does.
        pass
    except OSError as error:
        named = error.filename is not None and error.strerror
        _say("error", f"{error.filename}: {error.strerror}" if named else str(error))
    except (ValueError, TypeError, MemoryError) as error:
        _say("error", str(error) or "out of memory")
    discard_unwritten_output()
    return 1


def _say(level: str, message: str) -> None:
    for option, names in _OPTIONS.items():
        message = re.sub(rf"(?<!--set)(?<!--read) ((?:{names})=)", rf" {option} \1", message)
    message = message.replace("and sample_weight=1 says", "and --unweighted says")
    # Some shells would take a list's brackets for a glob.
    message = re.sub(
        r'(--\w+ \w+=)\[(".*?")\]', lambda m: m[1] + m[2].replace('", "', ","), message
    )
    click.echo(f"{level}: " + re.sub(r"\s*\n\s*", " ", message), err=True)
