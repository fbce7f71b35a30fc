use std::ffi::OsString;
use std::io;
use std::os::fd::IntoRawFd;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use pyo3::exceptions::PyTimeoutError;
use pyo3::prelude::*;
use pyo3::types::IntoPyDict;

use super::errors::{Owner, closed, to_python};
use super::waiting::wait_for;
use crate::sys::fd;
use crate::{listener, lock};

/// Python's choice, so that `tempfile.tempdir` counts as well as `TMPDIR`.
fn temp_folder(py: Python<'_>) -> PyResult<PathBuf> {
    py.import("tempfile")?.call_method0("gettempdir")?.extract()
}

#[pyfunction]
pub fn private_folder(py: Python<'_>) -> PyResult<OsString> {
    listener::private_folder(&temp_folder(py)?)
        .map(PathBuf::into_os_string)
        .map_err(to_python)
}

type Slot = Arc<Mutex<Option<Arc<listener::Listener>>>>;

#[pyclass(frozen, weakref, module = "ansible_myelin")]
pub struct Listener {
    owner: Owner,
    #[pyo3(get)]
    path: OsString,
    slot: Slot,
}

impl Listener {
    fn open(&self) -> PyResult<Arc<listener::Listener>> {
        self.owner.check("Listener")?;
        lock(&self.slot).clone().ok_or_else(|| closed("Listener"))
    }
}

#[pymethods]
impl Listener {
    #[new]
    #[pyo3(signature = (path = None))]
    fn new(py: Python<'_>, path: Option<PathBuf>) -> PyResult<Py<Self>> {
        let inner = listener::Listener::bind(path, &temp_folder(py)?).map_err(to_python)?;
        log::debug!("listening on {}", inner.path().display());
        let (path, slot) = (inner.path().into(), Arc::new(Mutex::new(Some(Arc::new(inner)))));
        let listener = Py::new(
            py,
            Self {
                owner: Owner::current(),
                path,
                slot: Arc::clone(&slot),
            },
        )?;
        // The interpreter does not promise to free every object when it exits; it does run finalizers.
        let close =
            pyo3::types::PyCFunction::new_closure(py, None, None, move |_, _| drop(lock(&slot).take()))?;
        py.import("weakref")?
            .call_method1("finalize", (&listener, close))?;
        Ok(listener)
    }

    #[pyo3(signature = (timeout = None))]
    fn accept<'py>(&self, py: Python<'py>, timeout: Option<f64>) -> PyResult<(Bound<'py, PyAny>, u32, u32)> {
        self.open()?;
        let attempt = |slice| {
            // Fetched anew for each wait, so that `close` from another thread ends this one.
            let inner = lock(&self.slot).clone();
            inner
                .ok_or_else(|| io::Error::new(io::ErrorKind::InvalidInput, "this Listener is closed"))?
                .accept(slice)
        };
        let client = wait_for(py, timeout, attempt)?
            .ok_or_else(|| PyTimeoutError::new_err("no client has connected"))?;
        client.stream.set_nonblocking(false).map_err(to_python)?;
        let arguments = [("fileno", client.stream.into_raw_fd())].into_py_dict(py)?;
        Ok((
            py.import("socket")?.call_method("socket", (), Some(&arguments))?,
            client.pid,
            client.context_id,
        ))
    }

    fn fileno(&self) -> PyResult<i32> {
        Ok(fd::raw(&*self.open()?))
    }

    fn close(&self) {
        lock(&self.slot).take();
    }
}
