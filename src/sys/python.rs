//! The raw CPython calls that pyo3 has no safe form of.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};
use pyo3::{Py, ffi};

/// # Safety
///
/// This takes the interpreter's own locks. A fork must follow, with no use of Python in between, and then
/// one of the two functions below.
pub unsafe fn before_fork(_py: Python<'_>) {
    // SAFETY: the token proves that this thread is attached.
    unsafe { ffi::PyOS_BeforeFork() }
}

/// # Safety
///
/// Once after `before_fork`, on the same thread of the parent, also when the fork failed.
pub unsafe fn after_fork_in_parent(_py: Python<'_>) {
    // SAFETY: the token proves that this thread is attached, and it holds the locks that this releases.
    unsafe { ffi::PyOS_AfterFork_Parent() }
}

/// # Safety
///
/// Once after `before_fork`, in the child, before any other use of Python. It frees the state of every
/// other thread.
pub unsafe fn after_fork_in_child(_py: Python<'_>) {
    // SAFETY: the token proves that the forking thread, the child's only Python thread, is attached.
    unsafe { ffi::PyOS_AfterFork_Child() }
}

/// Ends the process as the end of a script does: threads, exit handlers, then the modules' objects.
pub fn exit(_py: Python<'_>, status: i32) -> ! {
    // SAFETY: the token proves that this thread is attached. The call never returns, so no reference
    // on its stack is used after the interpreter has gone.
    unsafe { ffi::Py_Exit(status) }
}

/// Whether `dict` holds exactly these keys and values, in turn, by identity.
///
/// Taking references would write to each object, and so copy pages that a fork shares.
pub fn dict_holds(dict: &Bound<'_, PyDict>, items: &[Py<PyAny>]) -> bool {
    let (mut position, mut key, mut value) = (0, std::ptr::null_mut(), std::ptr::null_mut());
    dict.len() * 2 == items.len()
        && items.chunks_exact(2).all(|pair| {
            // SAFETY: `dict` is a live dict that cannot change, as this thread holds the GIL and runs
            // no Python code. The borrowed pointers are only compared.
            let found =
                unsafe { ffi::PyDict_Next(dict.as_ptr(), &raw mut position, &raw mut key, &raw mut value) };
            found != 0 && key == pair[0].as_ptr() && value == pair[1].as_ptr()
        })
}

/// Whether `list` holds exactly these items, by identity.
pub fn list_holds(list: &Bound<'_, PyList>, items: &[Py<PyAny>]) -> bool {
    list.len() == items.len()
        && items.iter().zip(0..).all(|(item, index)| {
            // SAFETY: as in `dict_holds`; the lengths are equal, so `index` is in range.
            unsafe { ffi::PyList_GetItem(list.as_ptr(), index) == item.as_ptr() }
        })
}
