"""The errors that carry more than a built-in one."""


class CellError(ValueError):
    """One cell can't be used. Its arguments are the column in words, the row and the reason."""

    def __str__(self) -> str:
        column, row, reason = self.args
        return f"{column}, row {row}: {reason}"


class NoTargetError(ValueError):
    """No row has a value in the target's column. Its arguments are the message and the rows."""

    def __str__(self) -> str:
        return str(self.args[0])


class TooLargeError(ValueError, MemoryError):
    """The work was refused because it would not fit in memory."""
