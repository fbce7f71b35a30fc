//! Noticing changes to every object that can be reached from some roots: modules, classes, closures and instances.
//!
//! As a snapshot does, it holds what it records, so comparing addresses is exact.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFrozenSet, PyInt, PyString, PyTuple, PyType};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::sys::python::{attributes, dict_holds, referents, refers_to};

/// What is done with the objects of one type.
#[derive(FromPyObject)]
struct Treatment {
    follow_referents: bool,
    /// If given, the object's `__dict__` is recorded, but for these names.
    exempt_attributes: Option<Py<PyFrozenSet>>,
    report: bool,
}

struct Node {
    object: Py<PyAny>,
    /// A dict's keys and values in turn, or else referents.
    items: Box<[Py<PyAny>]>,
    is_dict: bool,
}

impl Node {
    fn of(object: &Bound<'_, PyAny>, is_dict: bool) -> Self {
        let items = match object.cast::<PyDict>() {
            Ok(dict) if is_dict => dict
                .iter()
                .flat_map(|(key, value)| [key.unbind(), value.unbind()])
                .collect(),
            _ => referents(object).into(),
        };
        Self {
            object: object.clone().unbind(),
            items,
            is_dict,
        }
    }

    fn unchanged(&self, py: Python<'_>) -> bool {
        let object = self.object.bind(py);
        match self.is_dict.then(|| object.cast::<PyDict>()) {
            Some(Ok(dict)) => dict_holds(dict, &self.items),
            _ => refers_to(object, &self.items),
        }
    }
}

/// An object, and the items that it has lost and gained.
type Change = (Py<PyAny>, Vec<Py<PyAny>>, Vec<Py<PyAny>>);

#[pyclass(module = "ansible_myelin._native")]
pub struct Heap {
    treat: Py<PyAny>,
    treatments: FxHashMap<usize, (Py<PyType>, Treatment)>,
    exempt_everywhere: Py<PyFrozenSet>,
    exempt: FxHashMap<usize, Py<PyFrozenSet>>,
    /// Objects that are entered only as roots.
    reserved: FxHashSet<usize>,
    seen: FxHashMap<usize, Py<PyAny>>,
    nodes: Vec<Node>,
}

#[pymethods]
impl Heap {
    #[new]
    fn new(treat: Py<PyAny>, exempt: Py<PyFrozenSet>) -> Self {
        Self {
            treat,
            treatments: FxHashMap::default(),
            exempt_everywhere: exempt,
            exempt: FxHashMap::default(),
            reserved: FxHashSet::default(),
            seen: FxHashMap::default(),
            nodes: Vec::new(),
        }
    }

    fn __len__(&self) -> usize {
        self.nodes.len()
    }

    fn reserve(&mut self, object: Py<PyAny>, exempt: Py<PyFrozenSet>) {
        let address = object.as_ptr().addr();
        self.exempt.insert(address, exempt);
        if self.seen.insert(address, object).is_none() {
            self.reserved.insert(address);
        }
    }

    fn add<'py>(&mut self, roots: Vec<Bound<'py, PyAny>>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        for root in &roots {
            if self.reserved.remove(&root.as_ptr().addr()) {
                self.seen.remove(&root.as_ptr().addr());
            }
        }
        self.walk(roots)
    }

    fn take_changes(&mut self, py: Python<'_>) -> PyResult<Vec<Change>> {
        let (mut changes, mut pending) = (Vec::new(), Vec::new());
        for index in 0..self.nodes.len() {
            let node = &self.nodes[index];
            if node.unchanged(py) {
                continue;
            }
            let now = Node::of(node.object.bind(py), node.is_dict);
            let (before, after) = (self.watched(py, node)?, self.watched(py, &now)?);
            if !before
                .iter()
                .map(Bound::as_ptr)
                .eq(after.iter().map(Bound::as_ptr))
            {
                let width = if node.is_dict { 2 } else { 1 };
                let (lost, gained) = (only_in(&before, &after, width), only_in(&after, &before, width));
                changes.push((node.object.clone_ref(py), lost, gained));
                pending.extend(after);
            }
            self.nodes[index] = now;
        }
        self.walk(pending)?;
        Ok(changes)
    }
}

/// The items, or the pairs, of `one` that `other` lacks.
fn only_in(one: &[Bound<'_, PyAny>], other: &[Bound<'_, PyAny>], width: usize) -> Vec<Py<PyAny>> {
    let key = |group: &[Bound<'_, PyAny>]| (group[0].as_ptr(), group[width - 1].as_ptr());
    let known: FxHashSet<_> = other.chunks_exact(width).map(key).collect();
    let groups = one
        .chunks_exact(width)
        .filter(|group| !known.contains(&key(group)));
    groups.flatten().map(|item| item.clone().unbind()).collect()
}

impl Heap {
    /// A node's items, less a dict's exempt keys and their values.
    fn watched<'py>(&self, py: Python<'py>, node: &Node) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let own = self.exempt.get(&node.object.as_ptr().addr());
        let mut items = Vec::with_capacity(node.items.len());
        for group in node.items.chunks_exact(if node.is_dict { 2 } else { 1 }) {
            let key = group[0].bind(py);
            let is_exempt = node.is_dict
                && key.is_exact_instance_of::<PyString>()
                && (self.exempt_everywhere.bind(py).contains(key)?
                    || own.map_or(Ok(false), |names| names.bind(py).contains(key))?);
            if !is_exempt {
                items.extend(group.iter().map(|item| item.bind(py).clone()));
            }
        }
        Ok(items)
    }

    fn record<'py>(&mut self, object: &Bound<'py, PyAny>, is_dict: bool) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let node = Node::of(object, is_dict);
        let items = self.watched(object.py(), &node)?;
        self.nodes.push(node);
        Ok(items)
    }

    /// Gives the objects whose treatment is to be reported.
    fn walk<'py>(&mut self, mut pending: Vec<Bound<'py, PyAny>>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let mut reported = Vec::new();
        while let Some(object) = pending.pop() {
            let (py, address) = (object.py(), object.as_ptr().addr());
            let is_plain =
                object.is_exact_instance_of::<PyString>() || object.is_exact_instance_of::<PyInt>();
            if is_plain || self.seen.contains_key(&address) {
                continue;
            }
            self.seen.insert(address, object.clone().unbind());
            if let Ok(tuple) = object.cast_exact::<PyTuple>() {
                pending.extend(tuple);
                continue;
            }
            let kind = object.get_type_ptr().addr();
            if !self.treatments.contains_key(&kind) {
                let treatment = self.treat.bind(py).call1((object.get_type(),))?.extract()?;
                self.treatments
                    .insert(kind, (object.get_type().unbind(), treatment));
                pending.push(object.get_type().into_any());
            }
            let (_, treatment) = &self.treatments[&kind];
            let (follow, report) = (treatment.follow_referents, treatment.report);
            if let Some(names) = &treatment.exempt_attributes {
                let namespace = attributes(&object)?;
                if !names.bind(py).is_empty() {
                    self.exempt.insert(namespace.as_ptr().addr(), names.clone_ref(py));
                }
                pending.push(namespace);
            }
            // The collector skips a dict's keys if they are strings, and a whole dict that holds no container.
            if follow && object.is_instance_of::<PyDict>() {
                pending.extend(self.record(&object, true)?);
            }
            if follow && !object.is_exact_instance_of::<PyDict>() {
                pending.extend(self.record(&object, false)?);
            }
            if report {
                reported.push(object);
            }
        }
        Ok(reported)
    }
}
