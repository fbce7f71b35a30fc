use std::path::PathBuf;
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyBytes;

use super::errors::to_python;
use super::waiting;
use crate::framing::{Duplex, Frame};
use crate::listener;
use crate::router::Header;

const HANDSHAKE_TIME: Duration = Duration::from_secs(30);

/// Encoding, address and payload.
pub type Message<'py> = (u16, [u32; 5], Bound<'py, PyBytes>);

pub fn to_message<'py>(py: Python<'py>, frame: &Frame<Header>) -> Message<'py> {
    (
        frame.header.encoding,
        frame.header.address(),
        PyBytes::new(py, &frame.payload),
    )
}

#[pyclass(frozen, module = "ansible_myelin._native")]
pub struct Link {
    duplex: Duplex<Header>,
    #[pyo3(get)]
    context_id: u32,
    #[pyo3(get)]
    mux_id: u32,
    #[pyo3(get)]
    mux_pid: u32,
}

#[pymethods]
impl Link {
    #[new]
    fn new(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        let (stream, welcome) = py
            .detach(|| listener::connect(&path, HANDSHAKE_TIME))
            .map_err(to_python)?;
        let duplex = Duplex::new(stream).map_err(to_python)?;
        Ok(Self {
            duplex,
            context_id: welcome.context_id,
            mux_id: welcome.mux_id,
            mux_pid: welcome.mux_pid,
        })
    }

    fn send(
        &self,
        py: Python<'_>,
        encoding: u16,
        destination: u32,
        handle: u32,
        reply_to: u32,
        payload: &[u8],
    ) -> PyResult<()> {
        let address = [destination, self.context_id, self.context_id, handle, reply_to];
        waiting::send(
            py,
            &self.duplex,
            &Header::new(encoding, address, payload).map_err(to_python)?,
            payload,
        )
    }

    fn receive<'py>(&self, py: Python<'py>, timeout: Option<f64>) -> PyResult<Option<Message<'py>>> {
        Ok(waiting::receive(py, &self.duplex, timeout)?.map(|frame| to_message(py, &frame)))
    }

    fn hang_up(&self) {
        self.duplex.hang_up();
    }
}
