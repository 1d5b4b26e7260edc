//! Reads the `validate_by` column into one 64-bit *key* for each row.
//!
//! Equal cells have equal keys. The keys of times and numbers are ordered as their values are, and
//! that of any other cell is a hash of its text.

use xxhash_rust::xxh3::xxh3_64;

use crate::data::column::Column;
use crate::data::encoder::{ColumnKind, Encoder, positional_names};
use crate::data::encoding::Encoding;
use crate::data::input::{Data, Form};
use crate::values::{KeyBuffer, Spelling, Value, is_id_name, is_time_name, no_such_column, quoted};
use crate::{Error, Result};

/// The key of a missing value. It is below that of every time.
pub(super) const NO_KEY: u64 = 0;

/// The years 1990 to 2050, in seconds since 1970.
const EPOCH_SECONDS: std::ops::Range<f64> = 6.3e8..2.53e9;

/// The column that `validate_by` names, and what its cells have shown so far.
#[derive(Clone, Debug)]
pub(crate) struct SplitColumn {
    pub(super) name: String,
    /// The schema of a table of this column alone.
    kind: ColumnKind,
    spelling: Spelling,
    has_time_name: bool,
    has_text: bool,
    /// The lowest and the highest number.
    range: (f64, f64),
    first_key: Option<u64>,
    has_two_keys: bool,
}

impl SplitColumn {
    /// The column that `encoding` asks for, if any. `data` is the first batch.
    pub(in crate::data) fn new(data: &Data<'_>, encoding: &Encoding) -> Result<Option<Self>> {
        let Some(name) = &encoding.validate_by else { return Ok(None) };
        let position = position(data, name)?;
        let mut column = match &data.form {
            Form::Table { columns, .. } => columns[position].clone(),
            _ => Column::floats(Vec::new()),
        };
        if column.raw.is_list() {
            let found = format!("the column of lists {}", quoted(name));
            return Err(Error::parameter("validate_by", found, "a column of single values"));
        }
        // The reader leaves an ignored column as text, which is then surveyed as a frame's is.
        column.spelling.take_if(|spelling| spelling.is_text() && spelling.missing.is_empty());
        let (mut schema, date_format) = (Encoder::default(), encoding.date_format.clone());
        let alone = Encoding { date_format, ..Encoding::default() };
        let doubts = schema.infer_schema(&Data::table([(name, column)])?, &alone)?;
        // Dates that can't be read for certain must not pass for groups.
        if let Some(doubt) = doubts.iter().find(|doubt| doubt.contains("date_format="))
            && schema.kinds[0] == ColumnKind::Category
            && !encoding.categorical.contains(name)
        {
            return Err(Error::data(format!("validate_by: {doubt}")));
        }
        Ok(Some(Self {
            name: name.clone(),
            kind: schema.kinds[0],
            spelling: schema.fields[0].spelling.clone().unwrap_or_default(),
            has_time_name: is_time_name(name),
            has_text: false,
            range: (f64::INFINITY, f64::NEG_INFINITY),
            first_key: None,
            has_two_keys: false,
        }))
    }

    /// The keys of some rows of a batch.
    pub(in crate::data) fn keys(&mut self, data: &Data<'_>, rows: &[usize]) -> Result<Vec<u64>> {
        let (position, mut buffer) = (position(data, &self.name)?, KeyBuffer::default());
        let key = |&row: &usize| {
            let value = match &data.form {
                Form::Table { columns, .. } => columns[position].value(row),
                _ => data.as_dense().map(|dense| dense.get(row, position)).into(),
            };
            self.key(value, &mut buffer).map_err(|why| data.cell_error(position, row, why))
        };
        let keys: Vec<u64> = rows.iter().map(key).collect::<Result<_>>()?;
        for &key in keys.iter().filter(|&&key| key != NO_KEY) {
            self.has_two_keys |= *self.first_key.get_or_insert(key) != key;
        }
        Ok(keys)
    }

    /// Refuses a column that can't part the rows in two.
    pub(super) fn check(&self) -> Result<()> {
        if self.has_two_keys {
            return Ok(());
        }
        Err(Error::data(format!(
            "validate_by: column {} has {}, and holding rows out needs at least two times or groups",
            quoted(&self.name),
            if self.first_key.is_some() {
                "only one distinct value"
            } else {
                "only missing values"
            }
        )))
    }

    fn key(&mut self, value: Value<'_>, buffer: &mut KeyBuffer) -> Result<u64, String> {
        let is_time = self.kind == ColumnKind::Time;
        match self.spelling.number(value, is_time) {
            Err(why) if is_time => Err(why),
            Ok(x) if x.is_nan() && is_time => Ok(NO_KEY),
            // Beyond 2^53, different ids are one float.
            Ok(x) if x.abs() < 2f64.powi(53) || (self.has_time_name && !x.is_nan()) => {
                self.range = (self.range.0.min(x), self.range.1.max(x));
                let bits = (x + 0.0).to_bits();
                Ok(if x < 0.0 { !bits } else { bits | 1 << 63 })
            }
            number => {
                let Some(text) = self.spelling.key(value, buffer)? else { return Ok(NO_KEY) };
                // Among times, a word like `NA` is a missing value. Among groups it may be a name.
                if self.has_time_name && number.is_ok() {
                    return Ok(NO_KEY);
                }
                self.has_text = true;
                Ok(xxh3_64(text.as_bytes()).max(NO_KEY + 1))
            }
        }
    }

    /// Whether the keys are instants: times, numbers under a name like a time's, or numbers that
    /// are all recent in seconds, milliseconds or microseconds since 1970.
    pub(super) fn is_time(&self) -> bool {
        let in_unit = |unit: &f64| {
            [self.range.0, self.range.1].iter().all(|x| EPOCH_SECONDS.contains(&(x / unit)))
        };
        let is_epoch = !is_id_name(&self.name) && [1.0, 1e3, 1e6].iter().any(in_unit);
        self.has_dates() || (!self.has_text && (self.has_time_name || is_epoch))
    }

    pub(super) fn has_dates(&self) -> bool {
        self.kind == ColumnKind::Time
    }
}

fn position(data: &Data<'_>, name: &str) -> Result<usize> {
    if let Form::Sparse(_) = data.form {
        return Err(Error::parameter("validate_by", quoted(name), "unset for a sparse matrix"));
    }
    let names =
        data.names().cloned().unwrap_or_else(|| positional_names(data.width().unwrap_or(0)));
    let found = names.keys().position(|other| other.trim() == name.trim());
    found.ok_or_else(|| {
        let absent = no_such_column(name, names.keys());
        Error::data(format!("validate_by: {absent} (it can't be the target or the weights)"))
    })
}
