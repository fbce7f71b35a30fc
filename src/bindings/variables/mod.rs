//! Walking Ansible's variables: nested dicts and lists, whose values may carry tags.

mod copy;
mod read;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyType};
use pyo3::{PyTraverseError, PyVisit, intern};
use rustc_hash::FxHashMap;

pub use copy::Copier;
pub use read::{Read, Reader};

/// Deeper data is left to Python, which also ends a walk in a cycle.
const MOST_DEPTH: usize = 64;

/// What is known of each of some exact types. It holds them, so an address stays a type's own.
struct Table<T>(FxHashMap<usize, (Py<PyType>, T)>);

impl<T> Table<T> {
    fn new<'py>(entries: impl IntoIterator<Item = (Bound<'py, PyType>, T)>) -> Self {
        let keyed = |(kind, known): (Bound<'py, PyType>, T)| (kind.as_ptr().addr(), (kind.unbind(), known));
        Self(entries.into_iter().map(keyed).collect())
    }

    fn traverse(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.0.values().try_for_each(|(kind, _)| visit.call(kind))
    }

    fn get(&self, value: &Bound<'_, PyAny>) -> Option<&T> {
        self.0.get(&value.get_type_ptr().addr()).map(|(_, known)| known)
    }
}

fn has_tags(kind: &Bound<'_, PyType>) -> PyResult<bool> {
    kind.hasattr(intern!(kind.py(), "_ansible_tags_mapping"))
}

/// A value's tags, by type. A value without any has no table, or an empty one that is no dict.
fn tags_of<'py>(value: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyDict>>> {
    let table = value.getattr_opt(intern!(value.py(), "_ansible_tags_mapping"))?;
    Ok(table.and_then(|table| table.cast_into().ok()))
}
