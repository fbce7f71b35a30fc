//! Noticing that nested dicts, lists and sets were changed in place, at a few nanoseconds an item.
//!
//! A snapshot holds a reference to every item, so comparing addresses is exact.

use std::ops::Range;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFrozenSet, PyList, PySet, PyString, PyTuple};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::sys::python::{dict_holds, list_holds};

enum Container {
    Dict(Py<PyDict>),
    List(Py<PyList>),
    Set(Py<PySet>),
}

impl Container {
    fn address(&self) -> usize {
        match self {
            Self::Dict(dict) => address(dict),
            Self::List(list) => address(list),
            Self::Set(set) => address(set),
        }
    }
}

fn address<T>(object: &Py<T>) -> usize {
    object.as_ptr().addr()
}

fn may_change(object: &Bound<'_, PyAny>) -> bool {
    !object.is_exact_instance_of::<PyString>()
        && (object.is_instance_of::<PyDict>()
            || object.is_instance_of::<PyList>()
            || object.is_instance_of::<PyTuple>()
            || object.is_instance_of::<PySet>())
}

#[derive(Default)]
struct Record {
    containers: Vec<(Container, Range<usize>)>,
    items: Vec<Py<PyAny>>,
}

impl Record {
    /// Records `root` and all below it, without looking inside the values that `root` has under `opaque` keys.
    fn take(root: &Bound<'_, PyAny>, opaque: Option<&Bound<'_, PyFrozenSet>>) -> PyResult<Self> {
        let mut record = Self::default();
        let mut seen = FxHashSet::default();
        let mut pending = vec![root.clone()];
        while let Some(object) = pending.pop() {
            if !seen.insert(object.as_ptr().addr()) {
                continue;
            }
            let start = record.items.len();
            let container = if let Ok(dict) = object.cast::<PyDict>() {
                let opaque = opaque.filter(|_| object.is(root));
                for (key, value) in dict.iter() {
                    if may_change(&value) && !opaque.map_or(Ok(false), |keys| keys.contains(&key))? {
                        pending.push(value.clone());
                    }
                    record.items.extend([key.unbind(), value.unbind()]);
                }
                Container::Dict(dict.clone().unbind())
            } else if let Ok(list) = object.cast::<PyList>() {
                for item in list.iter() {
                    if may_change(&item) {
                        pending.push(item.clone());
                    }
                    record.items.push(item.unbind());
                }
                Container::List(list.clone().unbind())
            } else if let Ok(set) = object.cast::<PySet>() {
                record.items.extend(set.iter().map(Bound::unbind));
                Container::Set(set.clone().unbind())
            } else {
                if let Ok(tuple) = object.cast::<PyTuple>() {
                    pending.extend(tuple.iter().filter(may_change));
                }
                continue;
            };
            record.containers.push((container, start..record.items.len()));
        }
        Ok(record)
    }

    fn unchanged(&self, py: Python<'_>) -> bool {
        self.containers.iter().all(|(container, range)| {
            let items = &self.items[range.clone()];
            match container {
                Container::Dict(dict) => dict_holds(dict.bind(py), items),
                Container::List(list) => list_holds(list.bind(py), items),
                Container::Set(set) => set
                    .bind(py)
                    .iter()
                    .map(|item| item.as_ptr().addr())
                    .eq(items.iter().map(address)),
            }
        })
    }
}

#[pyclass(frozen, module = "ansible_myelin._native")]
pub struct Snapshot(Record);

#[pymethods]
impl Snapshot {
    #[new]
    #[pyo3(signature = (root, opaque = None))]
    fn new(root: &Bound<'_, PyAny>, opaque: Option<&Bound<'_, PyFrozenSet>>) -> PyResult<Self> {
        Record::take(root, opaque).map(Self)
    }

    fn unchanged(&self, py: Python<'_>) -> bool {
        self.0.unchanged(py)
    }
}

/// Snapshots of values that job after job receives, so that each is recorded only once.
#[pyclass(module = "ansible_myelin._native")]
#[derive(Default)]
pub struct SnapshotCache {
    /// The value is held, so that its address stays its own.
    records: FxHashMap<usize, (Py<PyAny>, Arc<Record>)>,
    size: usize,
}

#[pymethods]
impl SnapshotCache {
    #[new]
    fn new() -> Self {
        Self::default()
    }
}

/// The shared values that one job was given.
#[pyclass(module = "ansible_myelin._native")]
#[derive(Default)]
pub struct Watch {
    records: FxHashMap<usize, Arc<Record>>,
}

#[pymethods]
impl Watch {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn add_values(
        &mut self,
        values: &Bound<'_, PyDict>,
        skip: &Bound<'_, PyFrozenSet>,
        cache: &Bound<'_, SnapshotCache>,
    ) -> PyResult<()> {
        // In items, with an allowance for each record. This bounds what dead values the cache keeps alive.
        const CACHE_LIMIT: usize = 1_000_000;
        const RECORD_COST: usize = 100;
        let mut cache = cache.try_borrow_mut()?;
        let evicted = (cache.size > CACHE_LIMIT).then(|| std::mem::take(&mut *cache));
        for (key, value) in values.iter().filter(|(_, value)| may_change(value)) {
            if skip.contains(key)? {
                continue;
            }
            let id = value.as_ptr().addr();
            let record = if let Some((_, record)) = cache.records.get(&id) {
                Arc::clone(record)
            } else {
                let record = Arc::new(Record::take(&value, None)?);
                cache.size += RECORD_COST + record.items.len();
                cache.records.insert(id, (value.unbind(), Arc::clone(&record)));
                record
            };
            self.records.entry(id).or_insert(record);
        }
        // Freeing values can run Python code, and so let in another thread that wants the cache.
        drop(cache);
        drop(evicted);
        Ok(())
    }

    fn unchanged(&self, py: Python<'_>) -> bool {
        self.records.values().all(|record| record.unchanged(py))
    }

    fn covers(&self, object: &Bound<'_, PyAny>) -> bool {
        let mut containers = self.records.values().flat_map(|record| &record.containers);
        containers.any(|(container, _)| container.address() == object.as_ptr().addr())
    }
}
