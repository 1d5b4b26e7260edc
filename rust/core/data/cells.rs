//! Reading one raw column into one field's cells.

use std::fmt::Write;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::block::{Cells, MISSING, end_list};
use super::column::Raw;
use super::encoder::ColumnKind;
use super::input::{Data, Form};
use crate::Result;
use crate::values::{KeyBuffer, Value, finite};

/// The seed of every hash that a model file depends on.
const HASH_SEED: u64 = 0x6661_6374_6f72_776f;

pub(super) fn bucket(bytes: &[u8], buckets: u32) -> u64 {
    xxh3_64_with_seed(bytes, HASH_SEED) % u64::from(buckets)
}

/// Turns values into codes: spells each as a key, hashes it if asked, and looks it up.
#[derive(Default)]
pub(super) struct KeyEncoder {
    key: KeyBuffer,
    bucket: String,
    pub(super) buckets: Option<u32>,
}

impl KeyEncoder {
    pub(super) fn new(buckets: Option<u32>) -> Self {
        Self { buckets, ..Self::default() }
    }

    #[inline(always)]
    fn code(
        &mut self,
        value: Value<'_>,
        look_up: &mut impl FnMut(&str) -> u32,
    ) -> Result<u32, String> {
        let Some(mut key) = value.key(&mut self.key)? else { return Ok(MISSING) };
        if let Some(buckets) = self.buckets {
            self.bucket.clear();
            write!(self.bucket, "#{}", bucket(key.as_bytes(), buckets))
                .expect("a string takes any text");
            key = &self.bucket;
        }
        Ok(look_up(key))
    }

    /// Appends one row to `cells`.
    pub(super) fn push(
        &mut self,
        value: Value<'_>,
        kind: ColumnKind,
        cells: &mut Cells,
        look_up: &mut impl FnMut(&str) -> u32,
    ) -> Result<(), String> {
        match cells {
            Cells::Numbers(numbers) => numbers.push(value.number(kind == ColumnKind::Time)?),
            Cells::Codes(codes) => codes.push(self.code(value, look_up)?),
            Cells::Lists { ends, codes } => {
                let items = if let Value::List(items) = value { items } else { &[value][..] };
                for &item in items {
                    codes.push(self.code(item, look_up)?);
                }
                end_list(ends, codes);
            }
        }
        Ok(())
    }

    /// Appends some rows of the column at `position` of a table or dense matrix to `cells`.
    pub(super) fn extend(
        &mut self,
        (data, position, rows): (&Data<'_>, usize, &[usize]),
        kind: ColumnKind,
        cells: &mut Cells,
        look_up: &mut impl FnMut(&str) -> u32,
    ) -> Result<()> {
        let each = |read: &mut dyn FnMut(usize) -> Result<(), String>| {
            rows.iter()
                .try_for_each(|&row| read(row).map_err(|why| data.cell_error(position, row, why)))
        };
        let all_finite = |numbers: &[f64]| match numbers.iter().position(|x| x.is_infinite()) {
            Some(at) => finite(numbers[at])
                .map(drop)
                .map_err(|why| data.cell_error(position, rows[at], why)),
            None => Ok(()),
        };
        let column = match (&data.form, &mut *cells) {
            (Form::Table { columns, .. }, _) => &columns[position].0,
            (Form::Dense(dense), Cells::Numbers(numbers)) => {
                let start = numbers.len();
                dense.gather(position, rows, numbers);
                return all_finite(&numbers[start..]);
            }
            (Form::Dense(dense), _) => {
                return each(&mut |row| {
                    self.push(dense.get(row, position).into(), kind, cells, look_up)
                });
            }
            (Form::Sparse(_), _) => unreachable!("sparse rows are not read by column"),
        };
        // The commonest pairs get loops of their own, in which the type is known.
        match (column, &mut *cells) {
            (Raw::Floats(values) | Raw::Times(values), Cells::Numbers(numbers)) => {
                let start = numbers.len();
                numbers.extend(rows.iter().map(|&row| values[row]));
                all_finite(&numbers[start..])
            }
            (Raw::Integers(values), Cells::Numbers(numbers)) => {
                numbers.extend(rows.iter().map(|&row| values[row] as f64));
                Ok(())
            }
            (Raw::Texts(values), Cells::Codes(codes)) if self.buckets.is_none() => {
                codes.reserve(rows.len());
                for &row in rows {
                    codes.push(if values[row].is_empty() { MISSING } else { look_up(values[row]) });
                }
                Ok(())
            }
            (Raw::Integers(values), Cells::Codes(codes)) if self.buckets.is_none() => {
                let mut digits = itoa::Buffer::new();
                codes.extend(rows.iter().map(|&row| look_up(digits.format(values[row]))));
                Ok(())
            }
            (_, Cells::Lists { ends, codes }) => each(&mut |row| {
                let (items, range) = column.items(row);
                for item in range {
                    codes.push(self.code(items.value(item), look_up)?);
                }
                end_list(ends, codes);
                Ok(())
            }),
            _ => each(&mut |row| self.push(column.value(row), kind, cells, look_up)),
        }
    }
}
