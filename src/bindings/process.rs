//! Free functions about this process and its descendants.

use pyo3::prelude::*;

use crate::spawn::{self, sweep};
use crate::sys::{fd, process, process_table, python};

#[pyfunction]
pub fn process_clock() -> u64 {
    process_table::now()
}

#[pyfunction]
pub fn mark_busy(since: Option<u64>) {
    spawn::mark_busy(since);
}

#[pyfunction]
#[pyo3(signature = (roots, *, daemons = false))]
pub fn end_descendants(py: Python<'_>, roots: Vec<(i32, Option<u64>)>, daemons: bool) {
    let roots: Vec<_> = roots
        .into_iter()
        .map(|(pid, since)| sweep::Root { pid, since })
        .collect();
    py.detach(|| sweep::end_descendants(&roots, daemons));
}

#[pyfunction]
pub fn adopt_orphans() {
    process::adopt_orphans();
}

#[pyfunction]
pub fn has_children() -> bool {
    process::has_children()
}

#[pyfunction]
pub fn leads_orphans() -> bool {
    process_table::leads_orphans()
}

#[pyfunction]
pub fn exit_interpreter(py: Python<'_>, status: i32) {
    python::exit(py, status)
}

#[pyfunction]
pub fn open_descriptors() -> u64 {
    // Without /proc nothing can be counted, and the limit shows itself as a failed call instead.
    fd::count_open().unwrap_or(0)
}
