//! Progress and cancellation, through one callback.

use std::ops::ControlFlow;

use crate::{Error, Result};

/// How far a long piece of work has come.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// What is being counted, such as `"epoch"` or `"tree"`. It is meant for people to read.
    pub stage: &'static str,
    /// How many are done.
    pub done: u64,
    /// How many there will be at most, if that is known.
    pub total: Option<u64>,
    /// The latest loss, if the stage has one.
    pub loss: Option<f64>,
}

impl Progress {
    pub(crate) fn new(stage: &'static str, done: usize, total: usize) -> Self {
        Self { stage, done: done as u64, total: Some(total as u64), loss: None }
    }

    pub(crate) fn loss(self, loss: f64) -> Self {
        Self { loss: Some(loss), ..self }
    }
}

type Callback<'a> = dyn Fn(Option<&Progress>) -> ControlFlow<()> + Sync + 'a;

/// Receives the progress of a fit, and can cancel it. The default does neither.
#[derive(Clone, Copy, Default)]
pub struct Control<'a> {
    callback: Option<&'a Callback<'a>>,
}

impl<'a> Control<'a> {
    /// Calls `callback` several times a second, from any thread: with `Some` to report progress,
    /// and with `None` only to check for cancellation. Returning `Break` ends the work with
    /// [`Error::Cancelled`].
    pub fn new(callback: &'a (impl Fn(Option<&Progress>) -> ControlFlow<()> + Sync)) -> Self {
        Self { callback: Some(callback) }
    }

    pub(crate) fn report(&self, progress: Progress) -> Result<()> {
        self.call(Some(&progress))
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.call(None)
    }

    /// Runs `work` with cancellation but without progress reports.
    pub(crate) fn silently<T>(&self, work: impl FnOnce(&Control<'_>) -> T) -> T {
        let call =
            |_: Option<&Progress>| self.callback.map_or(ControlFlow::Continue(()), |f| f(None));
        work(&Control::new(&call))
    }

    fn call(&self, progress: Option<&Progress>) -> Result<()> {
        match self.callback.map(|callback| callback(progress)) {
            Some(ControlFlow::Break(())) => Err(Error::Cancelled),
            _ => Ok(()),
        }
    }
}

impl std::fmt::Debug for Control<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Control").finish_non_exhaustive()
    }
}
