use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyBytes;

use super::errors::{Owner, closed, to_python};
use super::spawner::Child;
use super::waiting::{self, wait_for};
use crate::framing::Duplex;
use crate::lock;
use crate::queue::{Event, Header, Inbox, Queue};

pyo3::import_exception!(queue, Empty);

static DUMPS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
static LOADS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
const PICKLE_PROTOCOL: u8 = 5;

/// A message has all three parts, a closed channel has no payload, and an exit has no tag either.
type RawEvent<'py> = (u64, Option<u64>, Option<Bound<'py, PyBytes>>);

#[pyclass(frozen, module = "ansible_myelin")]
pub struct ResultQueue {
    owner: Owner,
    queue: Queue,
    inbox: Inbox,
}

impl ResultQueue {
    fn next_payload(&self, py: Python<'_>, timeout: Option<f64>) -> PyResult<Vec<u8>> {
        self.owner.check("ResultQueue")?;
        wait_for(py, timeout, |slice| self.inbox.next(&self.queue, slice))?.ok_or_else(|| Empty::new_err(()))
    }
}

fn unpickle<'py>(py: Python<'py>, payload: &[u8]) -> PyResult<Bound<'py, PyAny>> {
    LOADS
        .import(py, "pickle", "loads")?
        .call1((PyBytes::new(py, payload),))
}

#[pymethods]
impl ResultQueue {
    #[new]
    fn new() -> PyResult<Self> {
        Ok(Self {
            owner: Owner::current(),
            queue: Queue::new().map_err(to_python)?,
            inbox: Inbox::default(),
        })
    }

    fn writer(&self) -> PyResult<Writer> {
        self.owner.check("ResultQueue")?;
        let (channel, stream) = self.queue.open_channel().map_err(to_python)?;
        Ok(Writer {
            channel,
            duplex: Mutex::new(Some(Arc::new(Duplex::new(stream).map_err(to_python)?))),
        })
    }

    #[pyo3(signature = (timeout = None))]
    fn get<'py>(&self, py: Python<'py>, timeout: Option<f64>) -> PyResult<Bound<'py, PyAny>> {
        unpickle(py, &self.next_payload(py, timeout)?)
    }

    #[pyo3(signature = (timeout = None))]
    fn get_many<'py>(&self, py: Python<'py>, timeout: Option<f64>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let mut objects = vec![self.get(py, timeout)?];
        loop {
            let Some(payload) = self.inbox.take() else {
                return Ok(objects);
            };
            let Ok(object) = unpickle(py, &payload) else {
                // Raising now would lose the good messages before it, so the next call raises.
                self.inbox.put_back(payload);
                return Ok(objects);
            };
            objects.push(object);
        }
    }

    #[pyo3(name = "_watch")]
    fn watch(&self, channel: u64, child: &Child) {
        self.queue.watch(channel, child.0.pid());
    }

    #[pyo3(name = "_reply")]
    fn reply(&self, channel: u64, tag: u64, payload: &[u8]) -> PyResult<()> {
        self.owner.check("ResultQueue")?;
        self.queue.reply(channel, tag, payload).map_err(to_python)
    }

    #[pyo3(name = "_wake")]
    fn wake(&self) -> PyResult<()> {
        self.queue.wake().map_err(to_python)
    }

    #[pyo3(name = "_poll")]
    fn poll<'py>(&self, py: Python<'py>, timeout: f64) -> PyResult<Vec<RawEvent<'py>>> {
        self.owner.check("ResultQueue")?;
        let events = wait_for(py, Some(timeout), |slice| self.queue.poll(slice).map(Some))?;
        let convert = |event| match event {
            Event::Message {
                channel,
                tag,
                payload,
            } => (channel, Some(tag), Some(PyBytes::new(py, &payload))),
            Event::Closed { channel } => (channel, Some(0), None),
            Event::Exited { channel } => (channel, None, None),
        };
        Ok(events.into_iter().flatten().map(convert).collect())
    }
}

#[pyclass(frozen, module = "ansible_myelin._native")]
pub struct Writer {
    #[pyo3(get, name = "_channel")]
    channel: u64,
    duplex: Mutex<Option<Arc<Duplex<Header>>>>,
}

impl Writer {
    fn open(&self) -> PyResult<Arc<Duplex<Header>>> {
        lock(&self.duplex).clone().ok_or_else(|| closed("writer"))
    }
}

#[pymethods]
impl Writer {
    fn put(&self, obj: &Bound<'_, PyAny>) -> PyResult<()> {
        let py = obj.py();
        let pickled = DUMPS
            .import(py, "pickle", "dumps")?
            .call1((obj, PICKLE_PROTOCOL))?;
        self.send(py, 0, pickled.cast::<PyBytes>()?.as_bytes())
    }

    #[pyo3(name = "_send")]
    fn send(&self, py: Python<'_>, tag: u64, payload: &[u8]) -> PyResult<()> {
        waiting::send(
            py,
            &*self.open()?,
            &Header::new(tag, payload).map_err(to_python)?,
            payload,
        )
    }

    #[pyo3(name = "_receive", signature = (timeout = None))]
    fn receive<'py>(
        &self,
        py: Python<'py>,
        timeout: Option<f64>,
    ) -> PyResult<Option<(u64, Bound<'py, PyBytes>)>> {
        let frame = waiting::receive(py, &*self.open()?, timeout)?;
        Ok(frame.map(|frame| (frame.header.tag, PyBytes::new(py, &frame.payload))))
    }

    #[pyo3(name = "_close")]
    fn close(&self) {
        lock(&self.duplex).take();
    }
}
