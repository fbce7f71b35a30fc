//! Python's buffered output, across a fork.

use pyo3::prelude::*;

pub fn flush_standard(py: Python<'_>) {
    for name in ["stdout", "stderr"] {
        // A stream may be closed, missing or broken, and none of that should stop a fork or an exit.
        let _ = py
            .import("sys")
            .and_then(|sys| sys.getattr(name)?.call_method0("flush"));
    }
}

/// In a new child: makes the standard streams and the streams of `logging` usable.
///
/// CPython does not reset a buffer's lock at a fork. If another thread was writing, the child's first
/// write or flush would wait for ever.
pub fn renew_inherited(py: Python<'_>) {
    for name in ["stdout", "stderr", "__stdout__", "__stderr__"] {
        let _ = py.import("sys").and_then(|sys| renew(&sys.getattr(name)?));
    }
    let handlers = py
        .import("logging")
        .and_then(|logging| logging.getattr("_handlerList")?.try_iter());
    for reference in handlers.into_iter().flatten().flatten() {
        // Not every handler has a stream, nor every stream a buffer.
        let _ = reference
            .call0()
            .and_then(|handler| renew(&handler.getattr("stream")?));
    }
}

/// Initialising a buffer again gives it a new lock, and drops the bytes that are the parent's to write.
fn renew(stream: &Bound<'_, PyAny>) -> PyResult<()> {
    let buffer = stream.getattr("buffer")?;
    let is_plain = buffer.is_exact_instance(&stream.py().import("io")?.getattr("BufferedWriter")?);
    if is_plain && !buffer.getattr("closed")?.is_truthy()? {
        buffer.call_method1("__init__", (buffer.getattr("raw")?,))?;
    }
    Ok(())
}
