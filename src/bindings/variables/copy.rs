//! The two deep copies that Ansible makes of nearly all data: when it renders it, and for callbacks.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList, PyString, PyType};
use pyo3::{PyTraverseError, PyVisit, intern};

use super::{MOST_DEPTH, Table, tags_of};

enum Kind {
    Plain,
    /// With the type that it has without its tags.
    Tagged(Py<PyType>),
    /// A container that renders its items as they are read.
    Lazy,
    /// An item of such a container that has not been read.
    Unread,
}

#[pyclass(frozen, module = "ansible_myelin._native")]
pub struct Copier {
    kinds: Table<Kind>,
    tagged_dict: Py<PyType>,
    tagged_list: Py<PyType>,
    trust_tag: Py<PyType>,
    idle_tags: Vec<Py<PyType>>,
}

type Copy<'py> = PyResult<Option<Bound<'py, PyAny>>>;

/// A plain dict or list of what `each` gives, unless it gives nothing for an item. A scalar is its own copy.
fn copy_with<'py>(value: &Bound<'py, PyAny>, each: impl Fn(&Bound<'py, PyAny>) -> Copy<'py>) -> Copy<'py> {
    if let Ok(dict) = value.cast::<PyDict>() {
        let twin = PyDict::new(value.py());
        for (key, item) in dict {
            let Some(key) = each(&key)? else { return Ok(None) };
            let Some(item) = each(&item)? else { return Ok(None) };
            twin.set_item(key, item)?;
        }
        Ok(Some(twin.into_any()))
    } else if let Ok(list) = value.cast::<PyList>() {
        let items = list
            .iter()
            .map(|item| each(&item))
            .collect::<PyResult<Option<Vec<_>>>>()?;
        items
            .map(|items| Ok(PyList::new(value.py(), items)?.into_any()))
            .transpose()
    } else {
        Ok(Some(value.clone()))
    }
}

impl Copier {
    fn needs_no_rendering(&self, value: &Bound<'_, PyAny>, tags: &Bound<'_, PyDict>) -> PyResult<bool> {
        for (kind, _) in tags {
            if kind.is(&self.trust_tag) {
                let py = value.py();
                if value.is_instance_of::<PyString>()
                    && (value.contains(intern!(py, "{"))? || value.contains(intern!(py, "#jinja2:"))?)
                {
                    return Ok(false);
                }
            } else if !self.idle_tags.iter().any(|idle| kind.is(idle)) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn render<'py>(&self, value: &Bound<'py, PyAny>, depth: usize) -> Copy<'py> {
        let py = value.py();
        let tags = match self.kinds.get(value).filter(|_| depth <= MOST_DEPTH) {
            None => return Ok(None),
            Some(Kind::Unread) => return self.render(&value.getattr(intern!(py, "value"))?, depth + 1),
            Some(Kind::Plain) => None,
            Some(Kind::Tagged(_) | Kind::Lazy) => tags_of(value)?.filter(|tags| !tags.is_empty()),
        };
        if let Some(tags) = &tags
            && !self.needs_no_rendering(value, tags)?
        {
            return Ok(None);
        }
        match (copy_with(value, |item| self.render(item, depth + 1))?, tags) {
            (Some(twin), Some(tags)) if !twin.is(value) => {
                let is_dict = twin.is_instance_of::<PyDict>();
                let kind = if is_dict {
                    &self.tagged_dict
                } else {
                    &self.tagged_list
                };
                let tagged = kind.bind(py).call1((twin,))?;
                tagged.setattr(intern!(py, "_ansible_tags_mapping"), tags)?;
                Ok(Some(tagged))
            }
            (twin, _) => Ok(twin),
        }
    }

    fn untag<'py>(&self, value: &Bound<'py, PyAny>, other: &Bound<'py, PyAny>, depth: usize) -> Copy<'py> {
        let is_container = value.is_instance_of::<PyDict>() || value.is_instance_of::<PyList>();
        match self.kinds.get(value).filter(|_| depth <= MOST_DEPTH) {
            Some(Kind::Tagged(native)) if !is_container => native.bind(value.py()).call1((value,)).map(Some),
            Some(Kind::Plain | Kind::Tagged(_)) => {
                copy_with(value, |item| self.untag(item, other, depth + 1))
            }
            _ => other.call1((value,)).map(Some),
        }
    }
}

#[pymethods]
impl Copier {
    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.kinds.traverse(&visit)?;
        let untagged = self.kinds.0.values().filter_map(|(_, kind)| match kind {
            Kind::Tagged(plain) => Some(plain),
            _ => None,
        });
        let mut held =
            untagged
                .chain(&self.idle_tags)
                .chain([&self.tagged_dict, &self.tagged_list, &self.trust_tag]);
        held.try_for_each(|kind| visit.call(kind))
    }

    #[new]
    #[pyo3(signature = (*, plain, tagged, lazy, unread, trust_tag, idle_tags))]
    fn new<'py>(
        plain: Vec<Bound<'py, PyType>>,
        tagged: &Bound<'py, PyDict>,
        lazy: Vec<Bound<'py, PyType>>,
        unread: Bound<'py, PyType>,
        trust_tag: Py<PyType>,
        idle_tags: Vec<Py<PyType>>,
    ) -> PyResult<Self> {
        let py = tagged.py();
        let mut entries = vec![(unread, Kind::Unread)];
        entries.extend(plain.into_iter().map(|kind| (kind, Kind::Plain)));
        entries.extend(lazy.into_iter().map(|kind| (kind, Kind::Lazy)));
        for (native, kind) in tagged {
            entries.push((kind.cast_into()?, Kind::Tagged(native.extract()?)));
        }
        Ok(Self {
            kinds: Table::new(entries),
            tagged_dict: tagged.as_any().get_item(py.get_type::<PyDict>())?.extract()?,
            tagged_list: tagged.as_any().get_item(py.get_type::<PyList>())?.extract()?,
            trust_tag,
            idle_tags,
        })
    }

    fn rendered<'py>(&self, container: &Bound<'py, PyAny>) -> Copy<'py> {
        self.render(container, 0)
    }

    fn untagged<'py>(&self, value: &Bound<'py, PyAny>, other: &Bound<'py, PyAny>) -> Copy<'py> {
        self.untag(value, other, 0)
    }
}
