//! Wrapping every value of a dict, with one wrapper for each distinct object.

use pyo3::prelude::*;
use pyo3::types::PyDict;

/// This bounds how many dead values the table keeps alive.
const MOST_WRAPPERS: usize = 20_000;

/// `known` maps a value's address to its wrapper, which must hold the value and never change.
#[pyfunction]
pub fn wrap_values<'py>(
    values: &Bound<'py, PyDict>,
    wrap: &Bound<'py, PyAny>,
    known: &Bound<'py, PyDict>,
) -> PyResult<Bound<'py, PyDict>> {
    if known.len() > MOST_WRAPPERS {
        known.clear();
    }
    // A copy, because `wrap` is Python code, during which another thread could change the original.
    let wrapped = values.copy()?;
    for (key, value) in wrapped.iter() {
        let address = value.as_ptr().addr();
        let wrapper = if let Some(wrapper) = known.get_item(address)? {
            wrapper
        } else {
            let wrapper = wrap.call1((value,))?;
            known.set_item(address, &wrapper)?;
            wrapper
        };
        wrapped.set_item(key, wrapper)?;
    }
    Ok(wrapped)
}
