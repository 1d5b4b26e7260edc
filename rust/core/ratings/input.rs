//! Converts a dataset to packed, standardized triplets.

use super::triplets::{Rating, RatingScale, Triplets};
use crate::data::{ColumnKind, Encoder, quoted};
use crate::limits::check_memory;
use crate::retrieval::{check_ids, codes, items_come_first};
use crate::{Control, Dataset, Error, Result};

/// Standardized ratings are clamped to this magnitude, and weights to within this factor of their
/// mean, so that `f32` sums of their squares stay finite.
const LIMIT: f32 = 1e9;

/// The fields of the user and of the item, given the names that the caller chose.
pub(super) fn fields(encoder: &Encoder, names: [Option<&str>; 2]) -> Result<[usize; 2]> {
    if encoder.classes().is_some() {
        return Err(Error::data("ratings are numbers: build the dataset with Task::Regression"));
    }
    if let Some((name, _)) = encoder.columns().find(|&(_, kind)| kind == ColumnKind::RowId) {
        return Err(Error::data(format!(
            "column {} was left out as a row id; for ratings, turn drop_row_ids off",
            quoted(name)
        )));
    }
    if encoder.evicts() {
        return Err(Error::data(
            "a rating model keeps every user and item; leave max_categories unset",
        ));
    }
    if encoder.is_sparse() || encoder.primary_width() != 2 {
        return Err(Error::data(format!(
            "a rating model reads two columns, the user and the item, and found {}; ignore the \
             others, or use a factorization machine (FMRegressor) for side features",
            encoder.primary_width()
        )));
    }
    if let Some(field) =
        encoder.primary_fields().iter().position(|field| field.kind != ColumnKind::Category)
    {
        return Err(Error::data(format!(
            "column {} must hold one id a row, and be read as a category",
            quoted(&encoder.name(field))
        )));
    }
    let matches_names = |order: &[usize; 2]| {
        (0..2).all(|side| names[side].is_none_or(|name| name == encoder.name(order[side])))
    };
    let swapped = items_come_first(&encoder.name(0), &encoder.name(1));
    let orders = if swapped { [[1, 0], [0, 1]] } else { [[0, 1], [1, 0]] };
    orders.into_iter().find(matches_names).ok_or_else(|| {
        let found: Vec<_> = names.into_iter().flatten().map(quoted).collect();
        let columns =
            format!("the columns {} and {}", quoted(&encoder.name(0)), quoted(&encoder.name(1)));
        Error::parameter("user and item", found.join(" and "), columns)
    })
}

/// The scale of the training ratings, and their mean weight.
pub(super) fn scale_of(dataset: &Dataset<'_>, fields: [usize; 2]) -> Result<(RatingScale, f64)> {
    check_ids(dataset, fields, "rating")?;
    let for_each_rating = |visit: &mut dyn FnMut(f64, f64)| {
        dataset.for_each_block(|_, block| {
            block
                .targets
                .iter()
                .enumerate()
                .for_each(|(row, &y)| visit(y, f64::from(block.weight(row))));
            Ok(())
        })
    };
    let (mut total, mut sum, mut lowest, mut highest) = (0.0, 0.0, f64::MAX, f64::MIN);
    for_each_rating(&mut |rating, weight| {
        (total, sum) = (total + weight, sum + weight * rating);
        (lowest, highest) = (lowest.min(rating), highest.max(rating));
    })?;
    let (mean, range, mut squares) = ((sum / total).clamp(lowest, highest), highest - lowest, 0.0);
    if !(sum.is_finite() && range.is_finite()) {
        return Err(Error::data(
            "the ratings are too large to be added up; divide them by a constant",
        ));
    }
    for_each_rating(&mut |rating, weight| squares += weight * ((rating - mean) / range).powi(2))?;
    let deviation = Some(range * (squares / total).sqrt()).filter(|&sd| sd > 0.0).unwrap_or(1.0);
    Ok((RatingScale { mean, deviation, lowest, highest }, total / dataset.rows() as f64))
}

/// The dataset's ratings, with their weights divided by `mean_weight`. An unknown id gets its
/// side's last row.
pub(super) fn triplets(
    dataset: &Dataset<'_>,
    fields: [usize; 2],
    scale: &RatingScale,
    mean_weight: f64,
    control: &Control<'_>,
) -> Result<Triplets> {
    check_memory("the ratings", 40.0 * dataset.rows() as f64)?;
    let unknown = fields.map(|field| dataset.encoder().vocabulary(field).len() as u32);
    let (mut ratings, mut weights) = (Vec::with_capacity(dataset.rows()), Vec::new());
    dataset.for_each_block(|first, block| {
        let [users, items] = codes(&block.features, fields);
        ratings.extend(users.iter().zip(items).zip(&block.targets).map(
            |((&user, &item), &rating)| Rating {
                rows: [user.min(unknown[0]), item.min(unknown[1])],
                value: scale.standardize(rating).clamp(-LIMIT, LIMIT),
            },
        ));
        if block.weights.is_some() || !weights.is_empty() {
            let relative = |row| {
                ((f64::from(block.weight(row)) / mean_weight) as f32).clamp(LIMIT.recip(), LIMIT)
            };
            weights.resize(first, 1.0);
            weights.extend((0..block.rows()).map(relative));
        }
        control.check()
    })?;
    let weights = weights.iter().any(|&weight| weight != 1.0).then_some(weights);
    Ok(Triplets { sizes: unknown.map(|row| row as usize + 1), ratings, weights })
}
