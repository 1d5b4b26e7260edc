//! Running the core's work: on a private pool, without the GIL, with progress and Ctrl-C.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

use factorwood::{Control, Progress};
use pyo3::exceptions::{PyOSError, PyRuntimeError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::errors::raise;

const POLL: Duration = Duration::from_millis(50);

/// The threads and the progress callback of one call from Python.
///
/// Its pool starts on first use and ends with it. rayon's global pool is never touched, because it
/// would hang in a forked child.
#[pyclass(frozen, module = "factorwood._core")]
pub struct Run {
    #[pyo3(get)]
    threads: usize,
    progress: Option<Py<PyAny>>,
    pool: OnceLock<ThreadPool>,
}

#[pymethods]
impl Run {
    /// `progress(stage, done, total, loss)` is called on the calling thread.
    #[new]
    #[pyo3(signature = (threads, progress=None))]
    pub fn new(threads: usize, progress: Option<Py<PyAny>>) -> Self {
        Self { threads: threads.max(1), progress, pool: OnceLock::new() }
    }

    /// Shows the progress of a loop that runs in Python.
    fn report(&self, py: Python<'_>, stage: &str, done: u64, total: Option<u64>) -> PyResult<()> {
        self.progress
            .iter()
            .try_for_each(|show| show.call1(py, (stage, done, total, py.None())).map(drop))
    }
}

impl Run {
    /// Runs `work` on the pool. The calling thread waits, and meanwhile handles signals.
    pub fn execute<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&Control<'_>) -> factorwood::Result<T> + Send,
    ) -> PyResult<T> {
        let (mut work, mut done) = (Some(work), None);
        self.execute_dyn(py, &mut |control| {
            done = work.take().map(|work| work(control)).transpose()?;
            Ok(())
        })?;
        Ok(done.expect("the work has run"))
    }

    /// Not generic, so that the channel and the scope are compiled once.
    fn execute_dyn(
        &self,
        py: Python<'_>,
        work: &mut (dyn FnMut(&Control<'_>) -> factorwood::Result<()> + Send),
    ) -> PyResult<()> {
        let pool = self.pool()?;
        let (stop, latest) = (AtomicBool::new(false), Mutex::new(None));
        let callback = |progress: Option<&Progress>| {
            if let Some((progress, mut latest)) =
                progress.and_then(|p| Some((p, latest.lock().ok()?)))
            {
                *latest = Some(*progress);
            }
            if stop.load(Ordering::Relaxed) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        };
        let poll_python = |py: Python<'_>| {
            py.check_signals()?;
            let update = latest.lock().ok().and_then(|mut latest| latest.take());
            if let Some((show, update)) = self.progress.as_ref().zip(update) {
                show.call1(py, (update.stage, update.done, update.total, update.loss))?;
            }
            PyResult::Ok(())
        };
        py.detach(|| {
            pool.in_place_scope(|scope| {
                let (sender, receiver) = mpsc::channel();
                let callback = &callback;
                scope.spawn(move |_| {
                    drop(sender.send(catch_panic(|| work(&Control::new(callback)))))
                });
                loop {
                    match receiver.recv_timeout(POLL) {
                        Ok(result) => return result,
                        Err(RecvTimeoutError::Timeout) => {
                            Python::attach(poll_python)
                                .inspect_err(|_| stop.store(true, Ordering::Relaxed))?;
                        }
                        Err(gone) => return Err(PyRuntimeError::new_err(gone.to_string())),
                    }
                }
            })
        })?;
        poll_python(py)
    }

    fn pool(&self) -> PyResult<&ThreadPool> {
        if let Some(pool) = self.pool.get() {
            return Ok(pool);
        }
        let builder = ThreadPoolBuilder::new().num_threads(self.threads);
        let pool = builder.thread_name(|index| format!("factorwood-{index}")).build().map_err(
            |cause| {
                PyOSError::new_err(format!(
                    "cannot start {} threads ({cause}); lower n_jobs",
                    self.threads
                ))
            },
        )?;
        Ok(self.pool.get_or_init(|| pool))
    }
}

/// Runs short work that uses no pool on the calling thread, without the GIL.
pub fn serially<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> factorwood::Result<T> + Send,
) -> PyResult<T> {
    py.detach(|| catch_panic(work))
}

fn catch_panic<T>(work: impl FnOnce() -> factorwood::Result<T>) -> PyResult<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(panic_error)?.map_err(raise)
}

fn panic_error(panic: Box<dyn std::any::Any + Send>) -> PyErr {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
    PyRuntimeError::new_err(format!("a bug in factorwood stopped the work: {text}"))
}
