//! Noticing that nested dicts, lists and sets were changed in place, at a few nanoseconds an item.
//!
//! A snapshot holds a reference to every item that it records, so comparing addresses is exact.

use std::collections::VecDeque;
use std::ops::Range;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyFrozenSet, PyInt, PyList, PySet, PyString, PyTuple, PyType};
use pyo3::{PyTraverseError, PyVisit};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::sys::python::{dict_holds, list_holds};

/// How much of one variable is recorded, unless all is asked for. A job then pays little for data that it ignores.
const ITEMS_PER_VARIABLE: usize = 512;

enum Container {
    Dict(Py<PyDict>),
    List(Py<PyList>),
    Set(Py<PySet>),
}

impl Container {
    fn of(object: &Bound<'_, PyAny>) -> Option<Self> {
        if let Ok(dict) = object.cast::<PyDict>() {
            Some(Self::Dict(dict.clone().unbind()))
        } else if let Ok(list) = object.cast::<PyList>() {
            Some(Self::List(list.clone().unbind()))
        } else {
            let set = object.cast::<PySet>().ok()?;
            Some(Self::Set(set.clone().unbind()))
        }
    }

    fn object(&self) -> &Py<PyAny> {
        match self {
            Self::Dict(dict) => dict.as_any(),
            Self::List(list) => list.as_any(),
            Self::Set(set) => set.as_any(),
        }
    }

    fn len(&self, py: Python<'_>) -> usize {
        match self {
            Self::Dict(dict) => dict.bind(py).len(),
            Self::List(list) => list.bind(py).len(),
            Self::Set(set) => set.bind(py).len(),
        }
    }

    fn holds(&self, py: Python<'_>, items: &[Py<PyAny>]) -> bool {
        match self {
            Self::Dict(dict) => dict_holds(dict.bind(py), items),
            Self::List(list) => list_holds(list.bind(py), items),
            Self::Set(set) => set
                .bind(py)
                .iter()
                .map(|item| item.as_ptr().addr())
                .eq(items.iter().map(address)),
        }
    }
}

fn address<T>(object: &Py<T>) -> usize {
    object.as_ptr().addr()
}

fn may_change(object: &Bound<'_, PyAny>) -> bool {
    !(object.is_instance_of::<PyString>()
        || object.is_none()
        || object.is_instance_of::<PyInt>()
        || object.is_exact_instance_of::<PyFloat>())
}

#[derive(Default)]
struct Record {
    containers: Vec<(Container, Range<usize>)>,
    items: Vec<Py<PyAny>>,
    /// Containers that there was no room for, of which only the length is known.
    lengths: Vec<(Container, usize)>,
    is_partial: bool,
    /// By type: objects that may hold more than their items show.
    others: FxHashMap<usize, (Py<PyType>, Vec<Py<PyAny>>)>,
}

impl Record {
    fn of(root: &Bound<'_, PyAny>, room: usize) -> Self {
        let mut record = Self::default();
        record.add(VecDeque::from([root.clone()]), room, &mut FxHashSet::default());
        record
    }

    /// Records `pending` and what is below it, nearest first, while there is `room` for more items.
    fn add(&mut self, mut pending: VecDeque<Bound<'_, PyAny>>, mut room: usize, seen: &mut FxHashSet<usize>) {
        while let Some(object) = pending.pop_front() {
            if !seen.insert(object.as_ptr().addr()) {
                continue;
            }
            if !object.is_exact_instance_of::<PyDict>() && !object.is_exact_instance_of::<PyList>() {
                let kind = object.get_type();
                let entry = self.others.entry(kind.as_ptr().addr());
                let (_, objects) = entry.or_insert_with(|| (kind.unbind(), Vec::new()));
                objects.push(object.clone().unbind());
            }
            if let Some(container) = Container::of(&object) {
                let length = container.len(object.py());
                if let Some(left) = room.checked_sub(length) {
                    room = left;
                    pending.extend(self.add_items(object.py(), container));
                } else {
                    self.lengths.push((container, length));
                    self.is_partial = true;
                }
            } else if let Ok(tuple) = object.cast::<PyTuple>() {
                self.is_partial |= tuple.len() > room;
                pending.extend(tuple.iter().take(room).filter(may_change));
                room = room.saturating_sub(tuple.len());
            }
        }
    }

    /// Records one container, and gives those of its values that may change.
    fn add_items<'py>(&mut self, py: Python<'py>, container: Container) -> Vec<Bound<'py, PyAny>> {
        let start = self.items.len();
        match &container {
            Container::Dict(dict) => {
                let pairs = dict.bind(py).iter();
                self.items
                    .extend(pairs.flat_map(|(key, value)| [key.unbind(), value.unbind()]));
            }
            Container::List(list) => self.items.extend(list.bind(py).iter().map(Bound::unbind)),
            Container::Set(set) => self.items.extend(set.bind(py).iter().map(Bound::unbind)),
        }
        self.containers.push((container, start..self.items.len()));
        let added = self.items[start..].iter().map(|item| item.bind(py));
        added.filter(|item| may_change(item)).cloned().collect()
    }

    fn unchanged(&self, py: Python<'_>) -> bool {
        let holds =
            |(container, range): &(Container, Range<usize>)| container.holds(py, &self.items[range.clone()]);
        self.containers.iter().all(holds)
            && self
                .lengths
                .iter()
                .all(|(container, length)| container.len(py) == *length)
    }
}

#[pyclass(frozen, module = "ansible_myelin._native")]
pub struct Snapshot(Record);

#[pymethods]
impl Snapshot {
    #[new]
    #[pyo3(signature = (root, opaque = None))]
    fn new(root: &Bound<'_, PyAny>, opaque: Option<&Bound<'_, PyFrozenSet>>) -> PyResult<Self> {
        let (Some(opaque), Ok(dict)) = (opaque, root.cast::<PyDict>()) else {
            return Ok(Self(Record::of(root, usize::MAX)));
        };
        let mut pending = VecDeque::new();
        for (key, value) in dict.iter().filter(|(_, value)| may_change(value)) {
            if !opaque.contains(key)? {
                pending.push_back(value);
            }
        }
        let mut record = Record::default();
        record.add_items(root.py(), Container::Dict(dict.clone().unbind()));
        record.add(
            pending,
            usize::MAX,
            &mut FxHashSet::from_iter([root.as_ptr().addr()]),
        );
        Ok(Self(record))
    }

    #[staticmethod]
    fn of_variables(mappings: Vec<Bound<'_, PyAny>>, whole: bool) -> Self {
        let room = if whole { usize::MAX } else { ITEMS_PER_VARIABLE };
        let mut record = Record::default();
        let mut seen: FxHashSet<usize> = mappings.iter().map(|each| each.as_ptr().addr()).collect();
        for mapping in &mappings {
            if let Some(container) = Container::of(mapping) {
                for value in record.add_items(mapping.py(), container) {
                    record.add(VecDeque::from([value]), room, &mut seen);
                }
            }
        }
        Self(record)
    }

    #[staticmethod]
    fn of_top_levels(containers: Vec<Bound<'_, PyAny>>) -> Self {
        let mut record = Record::default();
        for each in &containers {
            if let Some(container) = Container::of(each) {
                record.add_items(each.py(), container);
            }
        }
        Self(record)
    }

    fn unchanged(&self, py: Python<'_>) -> bool {
        self.0.unchanged(py)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        let record = &self.0;
        let recorded = record.containers.iter().map(|(container, _)| container.object());
        let measured = record.lengths.iter().map(|(container, _)| container.object());
        let others = record
            .others
            .values()
            .flat_map(|(kind, objects)| objects.iter().chain([kind.as_any()]));
        let mut held = recorded.chain(measured).chain(others).chain(&record.items);
        held.try_for_each(|object| visit.call(object))
    }
}

/// By a value's address and by whether all of it was asked for. The value is held, so that its address stays its own.
type Snapshots = FxHashMap<(usize, bool), (Py<PyAny>, Py<Snapshot>)>;

fn traverse(snapshots: &Snapshots, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
    snapshots.values().try_for_each(|(value, snapshot)| {
        visit.call(value)?;
        visit.call(snapshot)
    })
}

/// Snapshots of values that job after job receives, so that each is recorded only once.
#[pyclass(module = "ansible_myelin._native")]
#[derive(Default)]
pub struct SnapshotCache {
    records: Snapshots,
    size: usize,
}

#[pymethods]
impl SnapshotCache {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        traverse(&self.records, &visit)
    }
}

impl SnapshotCache {
    /// In items, with an allowance for each record. This bounds what dead values the cache keeps alive.
    const LIMIT: usize = 1_000_000;
    const RECORD_COST: usize = 100;

    fn get(&self, value: &Bound<'_, PyAny>, whole: bool) -> Option<Py<Snapshot>> {
        let (_, snapshot) = self.records.get(&(value.as_ptr().addr(), whole))?;
        Some(snapshot.clone_ref(value.py()))
    }

    /// Gives what it has evicted. Freeing that can run Python code, and so let in a thread that wants the cache.
    fn insert(&mut self, value: &Bound<'_, PyAny>, whole: bool, snapshot: Py<Snapshot>) -> Option<Self> {
        let evicted = (self.size > Self::LIMIT).then(|| std::mem::take(self));
        let record = &snapshot.get().0;
        let unrecorded: usize = record.lengths.iter().map(|(_, length)| length).sum();
        self.size += Self::RECORD_COST + record.items.len() + unrecorded.min(Self::LIMIT / 100);
        let key = (value.as_ptr().addr(), whole);
        self.records
            .entry(key)
            .or_insert_with(|| (value.clone().unbind(), snapshot));
        evicted
    }
}

/// The shared values that one job was given.
#[pyclass(module = "ansible_myelin._native")]
pub struct Watch {
    cache: Py<SnapshotCache>,
    listed: Py<PySet>,
    is_deep: bool,
    records: Snapshots,
}

#[pymethods]
impl Watch {
    #[new]
    fn new(cache: Py<SnapshotCache>, listed: Py<PySet>) -> Self {
        Self {
            cache,
            listed,
            is_deep: false,
            records: FxHashMap::default(),
        }
    }

    fn add_values(
        &mut self,
        values: &Bound<'_, PyDict>,
        skip: &Bound<'_, PyFrozenSet>,
    ) -> PyResult<Vec<Py<PyAny>>> {
        let mut shared = Vec::new();
        for (key, value) in values.iter().filter(|(_, value)| may_change(value)) {
            if !skip.contains(key)? {
                shared.push(value);
            }
        }
        self.add(values.py(), shared)
    }

    fn deepen(&mut self, py: Python<'_>) -> PyResult<Vec<Py<PyAny>>> {
        if std::mem::replace(&mut self.is_deep, true) {
            return Ok(Vec::new());
        }
        let partial = self
            .records
            .values()
            .filter(|(_, snapshot)| snapshot.get().0.is_partial);
        self.add(py, partial.map(|(value, _)| value.bind(py).clone()).collect())
    }

    fn unchanged(&self, py: Python<'_>) -> bool {
        self.records
            .values()
            .all(|(_, snapshot)| snapshot.get().unchanged(py))
    }

    fn covers(&self, object: &Bound<'_, PyAny>) -> bool {
        let mut containers = self
            .records
            .values()
            .flat_map(|(_, snapshot)| &snapshot.get().0.containers);
        containers.any(|(container, _)| container.object().is(object))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.cache)?;
        visit.call(&self.listed)?;
        traverse(&self.records, &visit)
    }
}

impl Watch {
    fn add(&mut self, py: Python<'_>, values: Vec<Bound<'_, PyAny>>) -> PyResult<Vec<Py<PyAny>>> {
        let cache = self.cache.bind(py);
        let mut unlisted = Vec::new();
        for value in values {
            let key = (value.as_ptr().addr(), self.is_deep);
            if self.records.contains_key(&key) {
                continue;
            }
            let known = cache.try_borrow()?.get(&value, self.is_deep);
            let snapshot = if let Some(snapshot) = known {
                snapshot
            } else {
                let room = if self.is_deep {
                    usize::MAX
                } else {
                    ITEMS_PER_VARIABLE
                };
                // Making an object can start the collector, so the cache is not borrowed meanwhile.
                let snapshot = Py::new(py, Snapshot(Record::of(&value, room)))?;
                let evicted = cache
                    .try_borrow_mut()?
                    .insert(&value, self.is_deep, snapshot.clone_ref(py));
                drop(evicted);
                snapshot
            };
            for (kind, objects) in snapshot.get().0.others.values() {
                if !self.listed.bind(py).contains(kind)? {
                    unlisted.extend(objects.iter().map(|object| object.clone_ref(py)));
                }
            }
            self.records.insert(key, (value.unbind(), snapshot));
        }
        Ok(unlisted)
    }
}
