//! The public methods that every fitted type has, as macros.

/// The public methods of [`Model`](crate::Model) and of each family's fitted type.
macro_rules! shared_methods {
    (|$model:ident| $family:expr, $arguments:expr) => {
        fn as_dyn(&self) -> &dyn $crate::model::AnyFamily {
            let $model = self;
            $family
        }

        /// The labels of the classes, in the order of the scores. There is none for regression.
        pub fn classes(&self) -> Vec<&str> {
            self.as_dyn().encoder().classes().map_or(Vec::new(), |classes| classes.keys().collect())
        }

        /// How many scores a row gets.
        pub fn outputs(&self) -> usize {
            self.as_dyn().outputs()
        }

        /// The scores of every row, row after row. Large batches use rayon's current pool.
        pub fn predict(&self, data: &$crate::Data<'_>) -> $crate::Result<Vec<f64>> {
            Ok(self.as_dyn().predict(data, &$crate::Control::default())?.scores)
        }

        /// Scores one row of named values into `out`, which holds [`outputs`](Self::outputs)
        /// numbers. Names that the model doesn't read are ignored.
        ///
        /// It allocates nothing once `scratch` has been used for a row as large.
        pub fn score_row(
            &self,
            row: &[(&str, $crate::Value<'_>)],
            scratch: &mut $crate::Scratch,
            out: &mut [f64],
        ) -> $crate::Result<()> {
            self.as_dyn().score_row(row, scratch, out)
        }

        /// Scores many candidates against one context, such as a user's ads. A candidate's scores
        /// are those that [`score_row`](Self::score_row) gives for its columns and the context's
        /// together, up to rounding. `out` holds them candidate after candidate.
        ///
        /// The context is encoded once, and the FM also sums its factors once. Like `score_row`, it
        /// runs on the calling thread and allocates nothing once `scratch` is warm.
        pub fn score_candidates<'a>(
            &self,
            context: &[(&str, $crate::Value<'_>)],
            candidates: &[impl AsRef<[(&'a str, $crate::Value<'a>)]>],
            scratch: &mut $crate::Scratch,
            out: &mut [f64],
        ) -> $crate::Result<()> {
            let rows =
                &mut candidates.iter().map(|row| -> &[(&str, $crate::Value<'_>)] { row.as_ref() });
            $crate::model::EncodedRows::new(self.as_dyn(), context, rows, scratch)?
                .score(out, &$crate::Control::default())
        }

        /// Each column's contribution to each row's score. `output` is the index of one of the
        /// [`classes`](Self::classes), or 0 for regression. Large batches use rayon's current pool.
        ///
        /// Trees give exact Shapley values, and the FM its weights and half of each pair. Other
        /// kinds of model give [`Error::Unsupported`](crate::Error::Unsupported).
        pub fn contributions(
            &self,
            data: &$crate::Data<'_>,
            output: usize,
        ) -> $crate::Result<$crate::Contributions> {
            self.as_dyn().contributions(data, output)
        }

        /// Writes the model file. If that fails, an earlier file at `path` stays whole.
        pub fn save(&self, path: impl AsRef<std::path::Path>) -> $crate::Result<()> {
            self.save_with(path, &$crate::SaveOptions::default())
        }

        /// [`save`](Self::save), with a choice of what the file holds.
        pub fn save_with(
            &self,
            path: impl AsRef<std::path::Path>,
            options: &$crate::SaveOptions,
        ) -> $crate::Result<()> {
            let $model = self;
            $crate::file::Writer::save(path.as_ref(), self.as_dyn().kind(), &|writer| {
                $crate::model::write($family, $arguments, options, writer);
            })
        }
    };
}
pub(crate) use shared_methods;

/// Gives a [`Family`] its public methods, and its conversion to a [`Model`](crate::Model).
macro_rules! fitted {
    ($type:ty) => {
        impl $type {
            $crate::model::shared_methods!(|model| model, None);
        }

        impl From<$type> for $crate::Model {
            fn from(family: $type) -> Self {
                Self::new(family)
            }
        }
    };
}
pub(crate) use fitted;
