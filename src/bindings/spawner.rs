use std::io;
use std::path::PathBuf;
use std::time::Duration;

use nix::sys::signal::Signal;
use nix::unistd::Pid;
use pyo3::exceptions::{PyChildProcessError, PySystemExit, PyTimeoutError, PyTypeError, PyValueError};
use pyo3::prelude::*;

use super::errors::to_python;
use super::streams;
use super::waiting::wait_for;
use crate::spawn::{self, Options, Outcome, Runtime, Startup};
use crate::sys::{fd, process, python};

/// How long an orphaned child waits for the GIL before it cleans up regardless.
const FREEZE_PATIENCE: Duration = Duration::from_millis(100);

struct CPython<'py>(Python<'py>);

#[expect(unsafe_code)]
impl Runtime for CPython<'_> {
    unsafe fn fork(&self, first: impl FnOnce()) -> io::Result<Option<Pid>> {
        // SAFETY: this is the sequence of `os.fork()`, on one thread, and `first` does not use Python.
        unsafe {
            python::before_fork(self.0);
            let forked = process::fork();
            if let Ok(None) = forked {
                first();
                python::after_fork_in_child(self.0);
            } else {
                python::after_fork_in_parent(self.0);
            }
            forked
        }
    }

    fn freezer(&self) -> fn() {
        || {
            let (frozen, wait) = crossbeam::channel::bounded(1);
            let hold_the_gil = move || {
                Python::try_attach(|_| {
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

    /// For Myelin's own runs, which raise the limit on open files only as far as they need.
    #[staticmethod]
    #[pyo3(name = "_within_limit")]
    fn within_limit() -> Self {
        Self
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
        streams::flush_standard(py);
        let prepare = || {
            streams::renew_inherited(py);
            prepare.map_or(Ok(()), |prepare| {
                prepare.call0().map(drop).map_err(|error| error.to_string())
            })
        };
        let run = || {
            let status = exit_status(py, body.call0());
            streams::flush_standard(py);
            status
        };
        let options = Options { title, leftovers };
        // SAFETY: the child runs Python, as after `os.fork()`. CPython has its own copies of the arguments
        // and the environment, and this crate's objects refuse use outside the process that made them.
        #[expect(unsafe_code)]
        let spawned = unsafe { spawn::spawn(&CPython(py), options, prepare, run) };
        await_ready(py, spawned.map_err(to_python)?)
    }
}

fn await_ready(py: Python<'_>, (child, mut startup): (spawn::Child, Startup)) -> PyResult<Child> {
    let outcome = wait_for(py, None, |slice| startup.outcome(slice));
    if let Ok(Some(Outcome::Ready)) = outcome {
        log::debug!("started process {}", child.pid());
        return Ok(Child(child));
    }
    // This does not change the status of a child that is exiting already.
    child.signal(Signal::SIGKILL);
    let status = wait_for(py, None, |slice| child.wait(slice))?.unwrap_or_default();
    let reason = match outcome? {
        Some(Outcome::Failed(reason)) => reason,
        _ if status < 0 => format!("it ended before it was ready, killed by signal {}", -status),
        _ => format!("it ended before it was ready, with exit status {status}"),
    };
    Err(PyChildProcessError::new_err(format!(
        "process {} could not start: {reason}",
        child.pid()
    )))
}

#[pyfunction]
pub fn fork(py: Python<'_>, title: String) -> PyResult<Option<Child>> {
    streams::flush_standard(py);
    let options = Options {
        title: Some(title),
        leftovers: Vec::new(),
    };
    let prepare = || {
        streams::renew_inherited(py);
        Ok(())
    };
    // SAFETY: as in `spawn_prepared`.
    #[expect(unsafe_code)]
    let forked = unsafe { spawn::fork(&CPython(py), options, prepare) }.map_err(to_python)?;
    forked.map(|started| await_ready(py, started)).transpose()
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
