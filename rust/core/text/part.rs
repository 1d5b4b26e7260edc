//! One file of a table: its layout, and the passes over its blocks.

use std::sync::Arc;

use super::batch::{Batch, Field};
use super::blocks::{Block, Blocks, Source};
use super::layout::{self, Layout};
use super::records::{Dialect, Records, count_lines};
use super::sparse::{SparseRows, detect_format};
use super::statistics::Statistics;
use super::survey::Survey;
use super::{Format, Names, ReadOptions};
use crate::values::DateFormat;
use crate::{Control, Error, Result};

/// The batches of a file, in order.
pub type Batches = Box<dyn Iterator<Item = Result<Batch>> + Send + Sync>;

/// How the work is split. No result depends on it.
#[derive(Clone, Copy, Debug)]
pub struct Blocking {
    /// How many blocks are handled at once.
    pub threads: usize,
    /// The size of a block.
    pub bytes: usize,
}

#[derive(Clone)]
pub(super) struct Part {
    pub source: Source,
    pub format: Format,
    pub layout: Layout,
    pub missing: Vec<String>,
    pub date_format: Option<DateFormat>,
    /// `None` in a sparse file, which has no survey.
    pub rows: Option<u64>,
}

impl Part {
    /// Detects how the file is written, unless it is empty. `known` names are expected as columns.
    pub(super) fn detect(
        mut source: Source,
        options: &ReadOptions,
        known: &Names,
    ) -> Result<Option<Self>> {
        source.detect_encoding(options.encoding.as_deref())?;
        let line = options.skip_lines.unwrap_or(0).saturating_add(1);
        let mut blocks = source.blocks(&Dialect::default(), line, 1 << 17)?;
        let mut text = String::new();
        while (text.len() < 1 << 16 || count_lines(text.as_bytes()) < 4)
            && let Some(block) = blocks.next()
        {
            text += &block?.text;
        }
        let format = options.format.or(options.separator.as_ref().map(|_| Format::Csv));
        let format = format.map_or_else(|| detect_format(&text, &source.name), Ok)?;
        let layout = if format == Format::Csv {
            layout::detect(&Block { text, line }, blocks.is_done(), &source.name, options, known)?
        } else {
            let dialect = Dialect { comment: "#".into(), ..Dialect::default() };
            Some(Layout { dialect, line, ..Layout::default() })
        };
        let (missing, date_format) =
            (options.missing.clone(), DateFormat::of(&options.date_format)?);
        Ok(layout.map(|layout| Self { source, format, layout, missing, date_format, rows: None }))
    }

    /// Takes the names of the `first` part, which this one repeats or, as after `split`, lacks.
    pub(super) fn follow(&mut self, first: &Self) -> Result<()> {
        let (own, names) = (&mut self.layout.names, &first.layout.names);
        if own == names || (self.layout.header.is_empty() && own.len() == names.len()) {
            own.clone_from(names);
            return Ok(());
        }
        let at = own.iter().zip(names).take_while(|(a, b)| a == b).count();
        let column = |all: &[String]| all.get(at).map(|name| format!("column '{name}'"));
        let [own, other] =
            [&*own, names].map(|all| column(all).unwrap_or("no more columns".into()));
        let rule = "the parts of a table must have the same columns in the same order";
        Err(self.source.error(format!("has {own} where {} has {other}; {rule}", first.source.name)))
    }

    fn blocks(&self, bytes: usize) -> Result<Blocks> {
        // A block costs something for each column, so a wide table gets larger ones: 8 kB for each
        // column up to a cap, but never below 512 bytes for each.
        let columns = self.layout.names.len();
        let size = (bytes / 128 * columns).clamp(bytes, 8 * bytes).max(bytes / 2048 * columns);
        self.source.blocks(&self.layout.dialect, self.layout.line, size)
    }

    /// Checks a table's every record, and counts its rows.
    pub(super) fn survey(&mut self, blocking: Blocking, control: &Control<'_>) -> Result<Survey> {
        let attempt = |part: Self| {
            let blocks = part.blocks(blocking.bytes)?;
            let names = part.layout.names.iter();
            let blank =
                Vec::from_iter(names.map(|n| Statistics::new(n, part.date_format.is_some())));
            let none = Survey::of_none(blank.clone());
            let mut all =
                blocks.map_ahead(blocking.threads, move |block| Survey::of(&block, &part, &blank));
            all.try_fold(none, |sum, next| Ok(sum.merge(control.check().and(next)?)))
        };
        // Databases write a quote inside quotes as \" where CSV doubles it.
        let survey = attempt(self.clone()).or_else(|error: Error| {
            self.layout.dialect.backslash = true;
            attempt(self.clone()).map_err(|_| error)
        })?;
        self.rows = Some(survey.rows);
        Ok(survey)
    }

    pub(super) fn batches(self: Arc<Self>, fields: Arc<[Field]>, blocking: Blocking) -> Batches {
        let mut left = self.rows;
        let blocks = match self.blocks(blocking.bytes) {
            Ok(blocks) => blocks,
            Err(error) => return Box::new(std::iter::once(Err(error))),
        };
        let mut parsed = blocks.map_ahead(blocking.threads, move |block| match self.format {
            Format::Csv => Batch::parse(block, &self, fields.clone()),
            _ => SparseRows::parse(&block, &self.source.name, self.format).map(Batch::of_sparse),
        });
        Box::new(std::iter::from_fn(move || match &mut left {
            None => parsed.next(),
            Some(0) => None,
            Some(left) => {
                Some(parsed.next()?.inspect_err(|_| *left = 0).map(|batch| batch.at_most(left)))
            }
        }))
    }

    /// The line of the row that comes after `skipped` more. Rows that are passed are subtracted.
    pub(super) fn line_after(&self, skipped: &mut u64) -> Option<u64> {
        if let Some(later) = self.rows.and_then(|rows| skipped.checked_sub(rows)) {
            *skipped = later;
            return None;
        }
        for block in self.blocks(1 << 20).ok()?.flatten() {
            let mut records = Records::new(&block.text, &self.layout.dialect, block.line);
            while records.advance().ok()? {
                let Some(later) = skipped.checked_sub(1) else { return Some(records.line) };
                *skipped = later;
            }
        }
        None
    }
}
