//! Myelin's native core. Only `bindings` and `sys::python` know about Python.

#[cfg(feature = "python")]
mod bindings;
pub mod framing;
pub mod listener;
pub mod queue;
pub mod router;
pub mod spawn;
#[allow(unsafe_code)]
pub mod sys;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks `mutex` even if a holder panicked: a second panic would only hide the first.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
