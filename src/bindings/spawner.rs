use std::path::PathBuf;
use std::time::Duration;

use nix::sys::signal::Signal;
use pyo3::exceptions::{PyChildProcessError, PySystemExit, PyTimeoutError, PyTypeError, PyValueError};
use pyo3::prelude::*;

use super::errors::to_python;
use super::waiting::wait_for;
use crate::spawn::{self, Options, Runtime};
use crate::sys::{fd, process, python};

/// How long an orphaned child waits for the GIL before it cleans up regardless.
const FREEZE_PATIENCE: Duration = Duration::from_millis(100);

struct CPython<'py>(Python<'py>);

impl Runtime for CPython<'_> {
    fn before_fork(&self) {
        python::before_fork(self.0);
    }

    fn after_fork_in_parent(&self) {
        python::after_fork_in_parent(self.0);
    }

    fn after_fork_in_child(&self) {
        python::after_fork_in_child(self.0);
    }

    fn freezer(&self) -> fn() {
        || {
            let (frozen, wait) = crossbeam::channel::bounded(1);
            let hold_the_gil = move || {
                Python::attach(|_| {
                    let _ = frozen.send(());
                    loop {
                        std::thread::park();
                    }
                });
            };
            let _ = process::spawn_thread("myelin-freeze", hold_the_gil);
            let _ = wait.recv_timeout(FREEZE_PATIENCE);
        }
    }
}

fn flush_standard_streams(py: Python<'_>) {
    for name in ["stdout", "stderr"] {
        // A stream may be closed, missing or broken, and none of that should stop a fork or an exit.
        let _ = py
            .import("sys")
            .and_then(|sys| sys.getattr(name)?.call_method0("flush"));
    }
}

/// The exit status for what `fn` did, by the interpreter's own rules.
fn exit_status(py: Python<'_>, outcome: PyResult<Bound<'_, PyAny>>) -> i32 {
    let Err(error) = outcome else { return 0 };
    if error.is_instance_of::<PySystemExit>(py)
        && let Ok(code) = error
            .value(py)
            .getattr("code")
            .and_then(|code| code.extract::<Option<i32>>())
    {
        return code.unwrap_or(0);
    }
    error.display(py);
    1
}

#[pyclass(frozen, module = "ansible_myelin")]
pub struct Spawner;

#[pymethods]
impl Spawner {
    #[new]
    fn new() -> PyResult<Self> {
        fd::raise_limit().map_err(to_python)?;
        Ok(Self)
    }

    #[pyo3(signature = (r#fn, *, title = None))]
    fn spawn(&self, r#fn: &Bound<'_, PyAny>, title: Option<String>) -> PyResult<Child> {
        self.spawn_prepared(r#fn, title, None, Vec::new())
    }

    #[pyo3(name = "_spawn", signature = (body, *, title, prepare = None, leftovers = Vec::new()))]
    #[expect(
        clippy::unused_self,
        reason = "making a Spawner is what raises the limit on open files"
    )]
    fn spawn_prepared(
        &self,
        body: &Bound<'_, PyAny>,
        title: Option<String>,
        prepare: Option<&Bound<'_, PyAny>>,
        leftovers: Vec<PathBuf>,
    ) -> PyResult<Child> {
        let py = body.py();
        if !body.is_callable() {
            return Err(PyTypeError::new_err(format!(
                "fn must be callable, not {}",
                body.get_type().name()?
            )));
        }
        if title.as_ref().is_some_and(|title| title.contains('\0')) {
            return Err(PyValueError::new_err("title must not contain a NUL character"));
        }
        // Otherwise the child would print the parent's buffered output again.
        flush_standard_streams(py);
        let prepare = || {
            prepare.map_or(Ok(()), |prepare| {
                prepare.call0().map(drop).map_err(|error| error.to_string())
            })
        };
        let run = || {
            let status = exit_status(py, body.call0());
            flush_standard_streams(py);
            status
        };
        let (child, mut startup) =
            spawn::spawn(&CPython(py), Options { title, leftovers }, prepare, run).map_err(to_python)?;

        let failure = match wait_for(py, None, |slice| startup.outcome(slice)) {
            Ok(Some(Err(reason))) => {
                PyChildProcessError::new_err(format!("process {} could not start: {reason}", child.pid()))
            }
            Err(interruption) => interruption,
            Ok(_) => {
                log::debug!("started process {}", child.pid());
                return Ok(Child(child));
            }
        };
        child.signal(Signal::SIGKILL);
        wait_for(py, None, |slice| child.wait(slice))?;
        Err(failure)
    }
}

#[pyclass(frozen, module = "ansible_myelin._native")]
pub struct Child(pub(super) spawn::Child);

#[pymethods]
impl Child {
    #[getter]
    fn pid(&self) -> i32 {
        self.0.pid().as_raw()
    }

    #[pyo3(signature = (timeout = None))]
    fn wait(&self, py: Python<'_>, timeout: Option<f64>) -> PyResult<i32> {
        wait_for(py, timeout, |slice| self.0.wait(slice))?
            .ok_or_else(|| PyTimeoutError::new_err(format!("process {} is still running", self.0.pid())))
    }

    #[pyo3(name = "_signal")]
    fn signal(&self, number: i32) -> PyResult<()> {
        self.0
            .signal(Signal::try_from(number).map_err(|error| to_python(error.into()))?);
        Ok(())
    }
}
