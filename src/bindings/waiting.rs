//! Waiting without the GIL, in a way that Ctrl-C and Ansible's task timeout can interrupt.

use std::io;
use std::time::{Duration, Instant};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use super::errors::to_python;
use crate::framing::{Duplex, Frame, Header};

/// A signal that lands on another thread, or just before a wait, is noticed within this time.
const SLICE: Duration = Duration::from_millis(250);

/// Repeats `attempt`, which waits once for at most the time given, until it yields or `timeout` has passed.
pub fn wait_for<T: Send>(
    py: Python<'_>,
    timeout: Option<f64>,
    mut attempt: impl FnMut(Duration) -> io::Result<Option<T>> + Send,
) -> PyResult<Option<T>> {
    let deadline = deadline(timeout)?;
    loop {
        let slice = deadline.map_or(SLICE, |deadline| {
            deadline.saturating_duration_since(Instant::now()).min(SLICE)
        });
        if let Some(value) = py.detach(|| attempt(slice)).map_err(to_python)? {
            return Ok(Some(value));
        }
        py.check_signals()?;
        if deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            return Ok(None);
        }
    }
}

fn deadline(timeout: Option<f64>) -> PyResult<Option<Instant>> {
    match timeout {
        Some(seconds) if seconds.is_nan() || seconds < 0.0 => Err(PyValueError::new_err(format!(
            "timeout must be None or a number of seconds from 0 up, not {seconds}"
        ))),
        // A time too long to represent is for ever.
        _ => Ok(timeout
            .and_then(|seconds| Instant::now().checked_add(Duration::try_from_secs_f64(seconds).ok()?))),
    }
}

/// Sends a frame, and waits for as long as the reader is behind.
pub fn send<H: Header + Send>(
    py: Python<'_>,
    duplex: &Duplex<H>,
    header: &H,
    payload: &[u8],
) -> PyResult<()> {
    if !duplex.send(header, payload).map_err(to_python)? {
        wait_for(py, None, |slice| Ok(duplex.flush(slice)?.then_some(())))?;
    }
    Ok(())
}

pub fn receive<H: Header + Send>(
    py: Python<'_>,
    duplex: &Duplex<H>,
    timeout: Option<f64>,
) -> PyResult<Option<Frame<H>>> {
    wait_for(py, timeout, |slice| duplex.receive(Some(slice)))
}
