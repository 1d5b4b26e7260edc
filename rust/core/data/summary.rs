//! A *summary* is a dataset without its rows: the encoder, the category counts and the target's
//! totals. Merging the summaries of shards gives the summary of their concatenated rows.

use std::sync::Arc;

use super::builder::DatasetBuilder;
use super::dataset::{CodeCounts, Dataset};
use super::derived::TimeRange;
use super::encoder::{ColumnKind, Encoder};
use super::encoding::Encoding;
use crate::file::{Reader, Writer};
use crate::limits::MAX_CLASSES;
use crate::values::quoted;
use crate::{Error, Result};

impl Dataset<'_> {
    pub(crate) fn write_summary(&self, writer: &mut Writer) {
        writer.scope("encoder", |writer| self.encoder.write(writer));
        writer.entry("totals", &self.totals);
        let times = self.encoder.fields.iter().filter(|field| field.kind == ColumnKind::Time);
        writer.entry("time_ranges", &Vec::from_iter(times.map(|field| field.time_range)));
        let counts =
            self.code_counts.iter().flat_map(|seen| seen.counts.iter().chain([&seen.missing]));
        writer.array("counts", &counts.copied().collect::<Vec<u64>>());
    }

    pub(crate) fn read_summary(reader: &Reader<'_>) -> Result<Dataset<'static>> {
        let mut encoder = Encoder::read(&reader.scope("encoder"))?;
        let times = encoder.fields.iter_mut().filter(|field| field.kind == ColumnKind::Time);
        let ranges: Vec<TimeRange> = reader.entry("time_ranges")?;
        times.zip(ranges).for_each(|(field, range)| field.time_range = range);
        let sizes = DatasetBuilder::extending(&encoder).inherited;
        let counts: Vec<u64> =
            reader.array_of("counts", sizes.iter().map(|size| size + 1).sum())?;
        let mut counts = counts.into_iter();
        let seen = |&size: &usize| CodeCounts {
            counts: counts.by_ref().take(size).collect(),
            missing: counts.next().unwrap_or(0),
        };
        let code_counts = sizes.iter().map(seen).collect();
        Ok(Dataset {
            code_counts,
            totals: reader.entry("totals")?,
            ..Dataset::frozen(Arc::new(encoder))
        })
    }

    /// The shards must have kept every category and column; `encoding` then applies to the whole.
    pub(crate) fn merge_summaries(
        shards: &[Self],
        encoding: &Encoding,
    ) -> Result<Dataset<'static>> {
        let first = shards
            .first()
            .ok_or_else(|| Error::data("found 0 rows, and at least one is needed"))?;
        let mut builder = DatasetBuilder::extending(&first.encoder);
        builder.encoding = Some(encoding.clone());
        builder.encoder.set_limits(encoding.min_count, encoding.max_categories)?;
        builder.encoder.shares = Default::default();
        builder.inherited.fill(0);
        // The terms are chosen anew from all the shards' counts.
        for &at in builder.derivation.texts.keys() {
            builder.encoder.fields[at].vocabulary = Default::default();
        }
        shards.iter().try_for_each(|shard| builder.merge(shard))?;
        builder.finish()
    }
}

impl DatasetBuilder {
    fn merge(&mut self, shard: &Dataset<'_>) -> Result<()> {
        let (own, other) = (&mut self.encoder, &*shard.encoder);
        let widths =
            [&*own, other].map(|encoder| encoder.slots.as_ref().map(|slots| slots.columns));
        if widths[0] != widths[1] || !own.names.keys().eq(other.names.keys()) {
            return Err(Error::data("the shards must have the same columns, in the same order"));
        }
        // Only a shard with many distinct cells has found its texts so far.
        let plain = |kind| if kind == ColumnKind::Text { ColumnKind::Category } else { kind };
        let differ = |&((_, a), (_, b)): &((&str, _), (&str, _))| plain(a) != plain(b);
        if let Some(((name, _), _)) = own.columns().zip(other.columns()).find(differ) {
            return Err(Error::data(format!(
                "column {} is of different kinds in different shards; list it in categorical, numeric or ignore",
                quoted(name)
            )));
        }
        for (at, more) in shard.code_counts.iter().enumerate() {
            if other.fields.get(at).is_some_and(|field| self.merge_terms(at, field, &more.counts)) {
                continue;
            }
            let (own, seen) = (&mut self.encoder, &mut self.code_counts[at]);
            let codes: Vec<u32> = match (&mut own.slots, &other.slots) {
                (Some(own), Some(other)) => {
                    let insert = |(slot, &index)| own.insert(index, other.field(slot));
                    other.indices.iter().enumerate().map(insert).collect()
                }
                _ => {
                    own.fields[at].merge_spelling(&other.fields[at]);
                    own.fields[at].time_range.merge(&other.fields[at].time_range);
                    own.fields[at].vocabulary.merge(&other.fields[at].vocabulary)
                }
            };
            for (&code, count) in codes.iter().zip(&more.counts) {
                seen.counts.resize(seen.counts.len().max(code as usize + 1), 0);
                seen.counts[code as usize] += count;
            }
            seen.missing += more.missing;
        }
        let own = &mut self.encoder;
        let classes =
            own.classes.as_mut().zip(other.classes.as_ref()).map(|(own, other)| own.merge(other));
        if own.outputs() > MAX_CLASSES {
            return Err(Error::data(format!("found more than {MAX_CLASSES} classes")));
        }
        self.totals.merge(&shard.totals, &classes.unwrap_or_default());
        self.check_size()
    }
}
