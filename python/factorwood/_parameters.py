"""The parameters of the encoder, which many estimators have, and their documentation."""

from __future__ import annotations

# The parameters that list columns, by name or position.
COLUMN_LISTS = ("categorical", "numeric", "ignore", "text")
# The parameters that go to the encoder as they are.
ENCODER_SETTINGS = (
    "min_count",
    "max_categories",
    "hash_buckets",
    "derived_features",
    "date_format",
)

DERIVED = """\
text : list of str or int, optional
        Columns to read as words or tags. By default they are recognised.
    derived_features : bool, default=True
        Whether times also give their hour, weekday and day, and text is recognised.
    date_format : str, optional
        How dates are written, such as ``"%d/%m/%Y"``, where the cells leave that open."""

VALIDATE_BY = """\
validate_by : str or int, optional
        The column by which rows are held out: the latest if it is a time, and else whole groups."""

TABLE_MODEL = f"""\
categorical, numeric, ignore : list of str or int, optional
        Columns to read as categories, to read as numbers, and to leave out.
    {DERIVED}
    {VALIDATE_BY}
    random_state : int, optional
        The same seed gives the same model at any ``n_jobs``.
    n_jobs : int, optional
        Threads. The default is every core, or ``OMP_NUM_THREADS``.
    verbose : bool, optional
        Show a progress bar. By default, long work gets one on a terminal or in a notebook."""
