//! The extension module `factorwood._core`: it converts, releases the GIL and maps errors.

mod arrow;
mod auto;
mod boost;
mod cascade;
mod contributions;
mod dataset;
mod errors;
mod fm;
mod forest;
mod holdout;
mod input;
mod keys;
mod lars;
mod lists;
mod model;
mod params;
mod pickle;
mod ratings;
mod recommender;
mod run;
mod shards;
mod text;

use pyo3::prelude::*;

/// The instruction set that the kernels run on.
#[pyfunction]
fn simd_name() -> &'static str {
    factorwood::internal::simd_name()
}

/// The cores that this process may use, within its affinity and its container's quota.
#[pyfunction]
fn core_count() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Raises unless so many bytes fit beside what the process holds. `what` needs them.
#[pyfunction]
fn check_more_memory(what: &str, bytes: f64) -> PyResult<()> {
    factorwood::internal::check_more_memory(what, bytes).map_err(errors::raise)
}

/// Whether a column's name stands for users (0) or items (1).
#[pyfunction]
fn side_of(name: &str) -> Option<usize> {
    factorwood::internal::side_of(name)
}

#[pyfunction]
fn items_come_first(first: &str, second: &str) -> bool {
    factorwood::internal::items_come_first(first, second)
}

/// Runs the HTTP server with these command-line arguments, and returns its exit status.
#[pyfunction]
fn serve(py: Python<'_>, arguments: Vec<std::ffi::OsString>) -> u8 {
    py.detach(|| factorwood_serve::run("factorwood serve", arguments))
}

#[pymodule]
fn _core(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(simd_name, module)?)?;
    module.add_function(wrap_pyfunction!(core_count, module)?)?;
    module.add_function(wrap_pyfunction!(check_more_memory, module)?)?;
    module.add_function(wrap_pyfunction!(side_of, module)?)?;
    module.add_function(wrap_pyfunction!(items_come_first, module)?)?;
    module.add_function(wrap_pyfunction!(serve, module)?)?;
    module.add_function(wrap_pyfunction!(dataset::has_targets, module)?)?;
    module.add_class::<run::Run>()?;
    module.add_class::<model::Model>()?;
    module.add_class::<dataset::Dataset>()?;
    module.add_class::<dataset::Builder>()?;
    module.add_class::<lists::Lists>()?;
    ratings::register(module)?;
    recommender::register(module)?;
    fm::register(module)?;
    forest::register(module)?;
    auto::register(module)?;
    boost::register(module)?;
    shards::register(module)?;
    cascade::register(module)?;
    lars::register(module)?;
    contributions::register(module)?;
    holdout::register(module)?;
    module.add_class::<text::TextFile>()?;
    module.add_class::<text::TextBatch>()?;
    module.add_class::<text::FrameSurvey>()?;
    Ok(())
}
