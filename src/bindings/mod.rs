//! `ansible_myelin._native`: thin classes over the core. `_native.pyi` documents them.

mod errors;
mod link;
mod listener;
mod process;
mod queue;
mod router;
mod snapshot;
mod spawner;
mod streams;
mod variables;
mod waiting;

use pyo3::prelude::*;

#[pymodule(gil_used = true)]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use super::link::Link;
    #[pymodule_export]
    use super::listener::{Listener, private_folder};
    #[pymodule_export]
    use super::process::{
        adopt_orphans, end_descendants, exit_interpreter, has_children, leads_orphans, mark_busy,
        open_descriptors, process_clock,
    };
    #[pymodule_export]
    use super::queue::{ResultQueue, Writer};
    #[pymodule_export]
    use super::router::Router;
    #[pymodule_export]
    use super::snapshot::{Snapshot, SnapshotCache, Watch};
    #[pymodule_export]
    use super::spawner::{Child, Spawner, fork};
    #[pymodule_export]
    use super::variables::{Copier, Read, Reader};

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        // Levels are not cached: Ansible sets its verbosity after this import, and records are rare.
        let logger = pyo3_log::Logger::new(module.py(), pyo3_log::Caching::Loggers)?;
        let _ = logger.set_prefix("ansible_myelin").install();
        module.add("VERSION", env!("CARGO_PKG_VERSION"))
    }
}
