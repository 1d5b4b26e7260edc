//! Holdouts and folds.

#[expect(dead_code)]
mod column;

pub(super) use column::SplitColumn;
