//! The first step of sharded training: summarise each shard, then merge the summaries into one
//! [`FitContext`].

use super::context::FitContext;
use super::network::TrainerParams;
use super::scales::Magnitudes;
use super::statistics::{ColumnStatistics, SAMPLE_ROWS, Statistics};
use crate::data::{KeySample, Part, UNSEEN};
use crate::file::{Archive, Writer};
use crate::{Control, Dataset, Encoding, Result};

/// Serialises a shard's vocabularies with their counts, and a sample of each numeric column. The
/// summary contains no whole row.
pub fn summarize(data: &Dataset<'_>, control: &Control<'_>) -> Result<Vec<u8>> {
    let mut writer = Writer::default();
    data.write_summary(&mut writer);
    KeySample::write(data, &mut writer)?;
    let Statistics { columns, magnitudes, .. } = Statistics::of(data, control)?;
    writer.scope("magnitudes", |writer| magnitudes.write(writer));
    let lengths: Vec<u64> = columns.iter().map(|column| column.numbers.len() as u64).collect();
    let has_missing: Vec<u8> = columns.iter().map(|column| column.has_missing.into()).collect();
    let mut numbers: Vec<f64> = Vec::new();
    for mut column in columns {
        column.numbers.sort_unstable_by(f64::total_cmp);
        numbers.extend(column.numbers);
    }
    writer.array("lengths", &lengths);
    writer.array("has_missing", &has_missing);
    writer.array("numbers", &numbers);
    writer.finish("survey")
}

fn read(bytes: &[u8]) -> Result<(Dataset<'static>, Statistics)> {
    let archive = Archive::open(bytes)?;
    let reader = archive.reader();
    let mut numbers = reader.array::<f64>("numbers")?.into_iter();
    let column = |(length, flag): (u64, u8)| ColumnStatistics {
        counts: Vec::new(),
        has_missing: flag != 0,
        numbers: numbers.by_ref().take(length as usize).collect(),
    };
    let columns =
        reader.array("lengths")?.into_iter().zip(reader.array("has_missing")?).map(column);
    let (shard, columns) = (Dataset::read_summary(&reader)?, columns.collect());
    let magnitudes = Magnitudes::read(&reader.scope("magnitudes"))?;
    let statistics = Statistics { totals: shard.totals().clone(), columns, magnitudes };
    Ok((shard, statistics))
}

/// The sample of each shard's `validate_by` keys.
pub(super) fn key_samples(summaries: &[&[u8]]) -> Result<Vec<KeySample>> {
    summaries.iter().map(|bytes| KeySample::read(&Archive::open(bytes)?.reader())).collect()
}

/// The fit context for all the shards' rows, and the warnings about the data.
pub(super) fn merge(
    settings: &TrainerParams,
    summaries: &[&[u8]],
    encoding: &Encoding,
) -> Result<(FitContext, Vec<String>)> {
    let (shards, samples): (Vec<_>, Vec<_>) =
        summaries.iter().map(|bytes| read(bytes)).collect::<Result<_>>()?;
    let whole = Dataset::merge_summaries(&shards, encoding)?;
    let encoder = whole.encoder();
    let mut statistics = Statistics::of(&whole, &Control::default())?;
    for (shard, Statistics { columns, magnitudes, .. }) in shards.iter().zip(&samples) {
        if let Some((slots, own)) = encoder.slots().zip(shard.encoder().slots()) {
            let merged = |slot: usize| {
                Some(slots.find(own.indices[slot], own.field(slot))).filter(|&s| s != UNSEEN)
            };
            statistics.magnitudes.merge(magnitudes, merged);
        }
        // Each shard's sorted sample is thinned to its share of the rows.
        let sampled = shard.rows().min(SAMPLE_ROWS) as f64 / shard.rows() as f64;
        let kept = (SAMPLE_ROWS as f64 / whole.rows() as f64 / sampled).min(1.0);
        for (field, merged) in encoder.fields().iter().zip(&mut statistics.columns) {
            // A calendar field is missing where its time is, and needs no sample.
            let own = &columns[shard.encoder().primary_index(field.position)];
            merged.has_missing |= own.has_missing && field.part.values().is_some();
            if field.part != Part::Whole {
                continue;
            }
            let count = (own.numbers.len() as f64 * kept).ceil() as usize;
            let pick = |at: usize| own.numbers[at * (own.numbers.len() - 1) / (count - 1).max(1)];
            merged.numbers.extend((0..count).map(pick));
            merged.has_missing |= own.has_missing;
        }
    }
    let warnings = whole.warnings().iter().cloned().chain(whole.unlabelled_warning());
    Ok((FitContext::new(settings, encoder, &statistics)?, warnings.collect()))
}
