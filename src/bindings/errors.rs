use std::io::{self, ErrorKind};

use nix::errno::Errno;
use nix::unistd::{Pid, getpid};
use pyo3::exceptions::{PyEOFError, PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;

/// pyo3's own conversion drops `errno`, which callers need in order to tell one limit from another.
pub fn to_python(error: io::Error) -> PyErr {
    match (error.raw_os_error(), error.kind()) {
        (Some(code), _) => PyOSError::new_err((code, Errno::from_raw(code).desc())),
        (None, ErrorKind::InvalidInput) => PyValueError::new_err(error.to_string()),
        (None, ErrorKind::UnexpectedEof) => PyEOFError::new_err("the other end has closed"),
        (None, _) => error.into(),
    }
}

/// The process that made an object whose descriptors, locks and threads do not survive a fork.
pub struct Owner(Pid);

impl Owner {
    pub fn current() -> Self {
        Self(getpid())
    }

    pub fn check(&self, class: &str) -> PyResult<()> {
        if self.0 == getpid() {
            return Ok(());
        }
        Err(PyRuntimeError::new_err(format!(
            "this {class} belongs to process {}: make a new one after a fork",
            self.0
        )))
    }
}

pub fn closed(class: &str) -> PyErr {
    PyValueError::new_err(format!("this {class} is closed"))
}
