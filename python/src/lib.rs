//! The native module of the thinkgate wheel. It speaks the JSON of the HTTP API, so one Python class
//! serves a gate in this process and a remote one.

mod engine;
mod judge;
mod operations;

use std::ffi::OsString;

use pyo3::prelude::*;

#[pyfunction]
fn run_command(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| thinkgate_cli::run(arguments) as u8)
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<engine::Engine>()?;
    module.add_function(wrap_pyfunction!(run_command, module)?)
}
