//! An opened file: detected, checked and typed once, and then parsed as often as needed.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use super::batch::{Batch, Field};
use super::blocks::Source;
use super::infer::{self, Hints, OTHER_COLUMNS};
use super::part::{Batches, Blocking, Part};
use super::survey::Survey;
use super::{Format, Names, ReadOptions};
use crate::values::Type;
use crate::values::classify::NON_ISO;
use crate::{Control, Error, Result};

/// A text file, or the parts of one table. It holds no handle, and little memory. Reading it is an
/// error once the file's contents have changed.
///
/// ```
/// use factorwood::Value;
/// use factorwood::text::{ReadOptions, TextFile};
///
/// let path = std::env::temp_dir().join("factorwood-prices.csv");
/// std::fs::write(&path, "Prices in May\ncode;price\n007;2,5\n7;NA\n").unwrap();
/// let file = TextFile::open(&[path], &ReadOptions::default())?;
/// assert!(file.columns().eq(["code", "price"]));
/// for batch in file.batches() {
///     assert_eq!(batch?.column("price")?.value(0), Value::Number(2.5));
/// }
/// # Ok::<(), factorwood::Error>(())
/// ```
#[derive(Clone)]
pub struct TextFile {
    options: ReadOptions,
    parts: Vec<Arc<Part>>,
    survey: Arc<Survey>,
    fields: Vec<Field>,
    /// Those about the parts come first, and those about the columns' types after them.
    warnings: Vec<String>,
    part_warnings: usize,
}

impl std::fmt::Debug for TextFile {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts = Vec::from_iter(self.parts.iter().map(|part| &part.source.name));
        f.debug_struct("TextFile").field("parts", &parts).finish_non_exhaustive()
    }
}

pub(crate) fn default_blocking() -> Blocking {
    Blocking { threads: rayon::current_num_threads(), bytes: 1 << 20 }
}

impl TextFile {
    /// Detects how the file is written. A table is checked whole, and its column types inferred.
    ///
    /// Several paths are the parts of one table. Each may be packed with gzip, bzip2, xz or zip.
    pub fn open(paths: &[impl AsRef<Path>], options: &ReadOptions) -> Result<Self> {
        Self::open_for(paths, options, &Hints::new())
    }

    pub(crate) fn open_for(
        paths: &[impl AsRef<Path>],
        options: &ReadOptions,
        hints: &Hints,
    ) -> Result<Self> {
        let paths =
            paths.iter().map(|path| (path.as_ref().display().to_string(), path.as_ref().into()));
        let sources = paths.map(|(name, path)| Source::new(name, path, None)).collect();
        Self::open_with(sources, options, hints, default_blocking(), &Control::default())
    }

    #[doc(hidden)]
    pub fn open_with(
        sources: Vec<Source>,
        options: &ReadOptions,
        hints: &Hints,
        blocking: Blocking,
        control: &Control<'_>,
    ) -> Result<Self> {
        options.check()?;
        let name = sources.first().ok_or_else(|| Error::data("no file was given"))?.name.clone();
        let mut file = Self {
            options: options.clone(),
            parts: vec![],
            survey: Arc::default(),
            fields: vec![],
            warnings: vec![],
            part_warnings: 0,
        };
        file.options.missing.extend(file.new_missing(hints));
        let (mut options, mut survey) = (file.options.clone(), Survey::default());
        options.date_format = file.date_format(hints);
        let listed = hints.keys().chain(&options.text).chain(&options.numeric);
        let mut known: Names = listed.filter(|name| *name != OTHER_COLUMNS).cloned().collect();
        for source in sources {
            let Some(mut part) = Part::detect(source, &options, &known)? else { continue };
            file.parts.first().map(|first| part.follow(first)).transpose()?;
            // The first part settles these for the later ones.
            (options.format, known) =
                (Some(part.format), part.layout.names.iter().cloned().collect());
            if file.parts.is_empty() && part.layout.header.is_empty() {
                options.header = Some(false);
            }
            if part.format == Format::Csv {
                file.warnings.extend(part.skip_units(&options, hints));
                let own = part.survey(blocking, control)?;
                file.warnings.extend(part.layout.warning.take());
                file.warnings.extend(own.totals_warning(&part.source.name));
                survey = survey.merge(own);
            }
            file.parts.push(part.into());
        }
        (file.survey, file.part_warnings) = (survey.into(), file.warnings.len());
        match (file.parts.len(), file.rows()) {
            (0, _) => Err(Error::data(format!("{name} is empty"))),
            (_, Some(0)) => Err(Error::data(format!("{name} has a header but no rows"))),
            _ => file.with_hints(hints, blocking, control),
        }
    }

    /// The same file with its types inferred for these hints.
    #[doc(hidden)]
    pub fn with_hints(
        &self,
        hints: &Hints,
        blocking: Blocking,
        control: &Control<'_>,
    ) -> Result<Self> {
        let surveyed = |part: &Arc<Part>| {
            part.date_format.clone().map(String::from) == self.date_format(hints)
                && part.skips_units() == part.should_skip_units(&self.options, hints)
        };
        if !self.new_missing(hints).is_empty() || !self.parts.iter().all(surveyed) {
            let sources = self.parts.iter().map(|part| part.source.clone()).collect();
            return Self::open_with(sources, &self.options, hints, blocking, control);
        }
        let mut warnings = self.warnings[..self.part_warnings].to_vec();
        let fields =
            infer::fields(&self.parts[0], &self.survey, &self.options, hints, &mut warnings)?;
        warnings.truncate(self.part_warnings + 5);
        Ok(Self { fields, warnings, ..self.clone() })
    }

    /// The cells that meant a missing value in training, and that the options lack.
    fn new_missing(&self, hints: &Hints) -> BTreeSet<String> {
        let words = hints.values().flat_map(|hint| &hint.1).flat_map(|stored| &stored.missing);
        words.filter(|word| !self.options.missing.contains(word)).cloned().collect()
    }

    /// The user's format of dates, or else that of training.
    fn date_format(&self, hints: &Hints) -> Option<String> {
        let mut stored = hints.values().flat_map(|hint| &hint.1).flat_map(|s| &s.date_format);
        self.options.date_format.clone().or_else(|| stored.next().cloned().map(Into::into))
    }

    /// The format, as given or detected.
    pub fn format(&self) -> Format {
        self.parts[0].format
    }

    /// The names of a table's columns. A libsvm or libffm file has none.
    pub fn columns(&self) -> impl ExactSizeIterator<Item = &str> {
        self.fields.iter().map(|field| &*field.name)
    }

    #[doc(hidden)]
    pub fn types(&self) -> Vec<Type> {
        self.fields.iter().map(|field| field.spelling.kind).collect()
    }

    /// The columns of dates or times that aren't in ISO 8601, which a model of format 1 has as text.
    #[doc(hidden)]
    pub fn non_iso_columns(&self) -> Vec<&str> {
        let is_found = |field: &&Field| {
            !field.spelling.is_text() && self.survey.columns[field.position].kinds & NON_ISO != 0
        };
        self.fields.iter().filter(is_found).map(|field| &*field.name).collect()
    }

    /// The number of a table's rows. That of a libsvm or libffm file isn't known before it is read.
    pub fn rows(&self) -> Option<u64> {
        self.parts.iter().map(|part| part.rows).sum()
    }

    /// What looked wrong but didn't stop the work, such as amounts that are read as text.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Parses the rows, in order, about a megabyte of text at a time.
    pub fn batches(&self) -> impl Iterator<Item = Result<Batch>> + Send + use<> {
        self.batches_of(&Vec::from_iter(0..self.fields.len()), false, default_blocking())
    }

    /// The same for the columns at these indices. `verbatim` leaves every cell as text.
    #[doc(hidden)]
    pub fn batches_of(&self, columns: &[usize], verbatim: bool, blocking: Blocking) -> Batches {
        let mut fields =
            Vec::from_iter(columns.iter().flat_map(|&at| self.fields.get(at)).cloned());
        fields.iter_mut().filter(|_| verbatim).for_each(|field| field.spelling.kind = Type::Text);
        let (parts, fields) = (self.parts.clone(), Arc::<[Field]>::from(fields));
        let all = parts.into_iter().flat_map(move |part| part.batches(fields.clone(), blocking));
        Box::new(all.filter(|batch| !batch.as_ref().is_ok_and(|batch| batch.rows() == 0)))
    }

    /// Where a row, counted from zero, stands: `clicks.csv, line 12`.
    #[doc(hidden)]
    pub fn locate(&self, mut row: u64) -> Option<String> {
        let place = |part: &Part| {
            Some(format!("{}, line {}", part.source.name, part.line_after(&mut row)?))
        };
        self.parts.iter().map(|part| &**part).find_map(place)
    }

    /// Gives an error about a cell its line. `offset` turns its row's number into the file's.
    pub(crate) fn located(&self, error: Error, offset: i64) -> Error {
        let Error::Cell { column, row, message } = &error else { return error };
        let place = self.locate(row.saturating_add_signed(offset));
        place.map(|place| Error::data(format!("{place}, {column}: {message}"))).unwrap_or(error)
    }
}
