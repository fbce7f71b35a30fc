//! What a template has read of a variable, to tell later whether another value would read the same.

use std::slice::Iter;

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyList, PyString, PyTuple, PyType};
use pyo3::{PyTraverseError, PyVisit};

use super::{MOST_DEPTH, Table, has_tags, tags_of};

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// It is the same only as itself.
    Object,
    /// It never changes, and `==` tells all but its tags.
    Scalar,
    Container,
}

#[derive(Clone, Copy)]
struct Kind {
    form: Form,
    is_tagged: bool,
}

/// The outside of a container.
struct Shell {
    kind: Py<PyType>,
    tags: Option<Py<PyDict>>,
}

/// The nodes of a read are in the order of a walk, with each container before its items.
enum Node {
    Absent,
    /// A dict of which only the path's next key was read.
    Step(Shell),
    Container(Shell, usize),
    Leaf(Py<PyAny>),
}

#[pyclass(frozen, module = "ansible_myelin._native")]
pub struct Reader {
    kinds: Table<Kind>,
    most_bytes: usize,
}

#[pymethods]
impl Reader {
    #[new]
    fn new(
        objects: Vec<Bound<'_, PyType>>,
        scalars: Vec<Bound<'_, PyType>>,
        containers: Vec<Bound<'_, PyType>>,
        most_bytes: usize,
    ) -> PyResult<Self> {
        let mut entries = Vec::new();
        for (kinds, form) in [
            (objects, Form::Object),
            (scalars, Form::Scalar),
            (containers, Form::Container),
        ] {
            for kind in kinds {
                let is_tagged = has_tags(&kind)?;
                entries.push((kind, Kind { form, is_tagged }));
            }
        }
        let kinds = Table::new(entries);
        Ok(Self { kinds, most_bytes })
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.kinds.traverse(&visit)
    }

    fn read(
        this: Bound<'_, Self>,
        variables: &Bound<'_, PyDict>,
        path: Bound<'_, PyTuple>,
    ) -> PyResult<Option<Read>> {
        let mut walk = Walk {
            reader: this.get(),
            nodes: Vec::new(),
            size: 0,
        };
        if !walk.follow(
            variables,
            path.as_borrowed().iter().collect::<Vec<_>>().as_slice(),
        )? {
            return Ok(None);
        }
        let (nodes, size) = (walk.nodes.into_boxed_slice(), walk.size);
        Ok(Some(Read {
            reader: this.unbind(),
            path: path.unbind(),
            nodes,
            size,
        }))
    }
}

impl Reader {
    fn is_same_leaf(&self, old: &Bound<'_, PyAny>, new: &Bound<'_, PyAny>) -> PyResult<bool> {
        if old.is(new) {
            return Ok(true);
        }
        let Some(kind) = self.kinds.get(new) else {
            return Ok(false);
        };
        if kind.form != Form::Scalar || old.get_type_ptr() != new.get_type_ptr() {
            return Ok(false);
        }
        let is_equal = match (old.cast::<PyFloat>(), new.cast::<PyFloat>()) {
            // 0.0 equals -0.0, and is written differently.
            (Ok(old), Ok(new)) => old.value().to_bits() == new.value().to_bits(),
            _ => old.eq(new)?,
        };
        Ok(is_equal && (!kind.is_tagged || self.are_same_tags(tags_of(old)?.as_ref(), new)?))
    }

    fn are_same_tags(&self, old: Option<&Bound<'_, PyDict>>, value: &Bound<'_, PyAny>) -> PyResult<bool> {
        let (old, new) = match (old, tags_of(value)?) {
            (Some(old), Some(new)) if !old.is(&new) => (old, new),
            (old, new) => return Ok(old.is_some() == new.is_some()),
        };
        for (kind, tag) in old {
            match new.get_item(kind)? {
                Some(other) if self.is_same_leaf(&tag, &other)? => {}
                _ => return Ok(false),
            }
        }
        Ok(old.len() == new.len())
    }

    fn has_shell(&self, shell: &Shell, value: &Bound<'_, PyAny>) -> PyResult<bool> {
        if value.get_type_ptr().addr() != shell.kind.as_ptr().addr() {
            return Ok(false);
        }
        let tags = shell.tags.as_ref().map(|tags| tags.bind(value.py()));
        let is_tagged = self.kinds.get(value).is_some_and(|kind| kind.is_tagged);
        Ok(!is_tagged || self.are_same_tags(tags, value)?)
    }

    fn is_same(&self, nodes: &mut Iter<'_, Node>, value: &Bound<'_, PyAny>) -> PyResult<bool> {
        match nodes.next() {
            Some(Node::Leaf(old)) => self.is_same_leaf(old.bind(value.py()), value),
            Some(Node::Container(shell, length)) => Ok(self.has_shell(shell, value)?
                && value.len()? == *length
                && all_items(value, |item| self.is_same(nodes, item))?),
            _ => Ok(false),
        }
    }
}

/// Whether `test` holds for each item in turn. A dict's items are its keys and values.
fn all_items(
    container: &Bound<'_, PyAny>,
    mut test: impl FnMut(&Bound<'_, PyAny>) -> PyResult<bool>,
) -> PyResult<bool> {
    let mut is_false = |item: Bound<'_, PyAny>| test(&item).map(|holds| (!holds).then_some(())).transpose();
    let first = if let Ok(dict) = container.cast::<PyDict>() {
        dict.iter().flat_map(<[_; 2]>::from).find_map(&mut is_false)
    } else if let Ok(list) = container.cast::<PyList>() {
        list.iter().find_map(&mut is_false)
    } else {
        container.cast::<PyTuple>()?.iter().find_map(&mut is_false)
    };
    Ok(first.transpose()?.is_none())
}

struct Walk<'a> {
    reader: &'a Reader,
    nodes: Vec<Node>,
    size: usize,
}

impl Walk<'_> {
    fn follow(&mut self, dict: &Bound<'_, PyDict>, path: &[Bound<'_, PyAny>]) -> PyResult<bool> {
        let Some((key, rest)) = path.split_first() else {
            return Ok(false);
        };
        let Some(value) = dict.get_item(key)? else {
            self.nodes.push(Node::Absent);
            return Ok(true);
        };
        match (value.cast::<PyDict>(), self.reader.kinds.get(&value)) {
            (Ok(inner), Some(&kind)) if !rest.is_empty() => {
                self.nodes.push(Node::Step(shell_of(&value, kind)?));
                self.follow(inner, rest)
            }
            _ => self.add(&value, 0),
        }
    }

    /// False if the value holds an unlisted type, or is too large.
    fn add(&mut self, value: &Bound<'_, PyAny>, depth: usize) -> PyResult<bool> {
        let Some(&kind) = self.reader.kinds.get(value) else {
            return Ok(false);
        };
        self.size += size_of::<Node>();
        if kind.form != Form::Container {
            if value.is_instance_of::<PyString>() {
                self.size += value.len()?;
            }
            self.nodes.push(Node::Leaf(value.clone().unbind()));
            return Ok(self.size <= self.reader.most_bytes);
        }
        let length = value.len()?;
        if depth > MOST_DEPTH || self.size + length * size_of::<Node>() > self.reader.most_bytes {
            return Ok(false);
        }
        self.nodes.push(Node::Container(shell_of(value, kind)?, length));
        all_items(value, |item| self.add(item, depth + 1))
    }
}

fn shell_of(value: &Bound<'_, PyAny>, kind: Kind) -> PyResult<Shell> {
    let tags = if kind.is_tagged { tags_of(value)? } else { None };
    Ok(Shell {
        kind: value.get_type().unbind(),
        tags: tags.map(Bound::unbind),
    })
}

#[pyclass(frozen, module = "ansible_myelin._native")]
pub struct Read {
    reader: Py<Reader>,
    path: Py<PyTuple>,
    nodes: Box<[Node]>,
    #[pyo3(get)]
    size: usize,
}

#[pymethods]
impl Read {
    fn matches(&self, variables: &Bound<'_, PyDict>) -> PyResult<bool> {
        let (reader, mut nodes, mut dict) = (self.reader.get(), self.nodes.iter(), variables.clone());
        for key in self.path.bind(variables.py()) {
            match (dict.get_item(key)?, nodes.as_slice().first()) {
                (None, node) => return Ok(matches!(node, Some(Node::Absent))),
                (Some(value), Some(Node::Step(shell))) if reader.has_shell(shell, &value)? => {
                    dict = value.cast_into()?;
                    nodes.next();
                }
                (Some(value), _) => return reader.is_same(&mut nodes, &value),
            }
        }
        Ok(false)
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.reader)?;
        visit.call(&self.path)?;
        self.nodes.iter().try_for_each(|node| match node {
            Node::Absent => Ok(()),
            Node::Leaf(leaf) => visit.call(leaf),
            Node::Step(shell) | Node::Container(shell, _) => {
                visit.call(&shell.kind)?;
                visit.call(&shell.tags)
            }
        })
    }

    #[staticmethod]
    fn all_match(reads: &Bound<'_, PyDict>, variables: &Bound<'_, PyDict>) -> PyResult<bool> {
        for (_, read) in reads {
            if !read.cast::<Self>()?.get().matches(variables)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
