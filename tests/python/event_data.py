"""Synthetic logs for the recommender's tests. Item `i` has the topic `i % 20`."""

import functools

import polars as pl

import factorwood as fw

LOG, LATER = fw.datasets.make_events(6_000), fw.datasets.make_events(2_000, part=1)
PAIRS = LOG.select("user", "item")
# Items from 400 on have no events.
ITEMS = pl.DataFrame({"item": range(440), "topic": [f"t{item % 20}" for item in range(440)]})


def fit(events=LOG, items=None, **params):
    return fw.Recommender(**{"random_state": 0} | params).fit(events, items)


@functools.cache
def fitted():
    return fit()


def items_of(lists):
    return lists["item"].to_list()
