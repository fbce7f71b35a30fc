use pyo3::prelude::*;

use super::errors::to_python;
use super::link::{Message, to_message};
use crate::router::{self, Handover, Header, Referral, notices};
use crate::sys::fd;

/// A stream and its message; or a stream, no message, and why it ended if that was an error.
type Referred<'py> = (usize, Option<Message<'py>>, Option<String>);

/// The router's thread never takes the GIL, so these methods may wait for its lock while they hold it.
#[pyclass(frozen, module = "ansible_myelin._native")]
pub struct Router(router::Router);

#[pymethods]
impl Router {
    #[classattr]
    const READ: u32 = notices::READ;
    #[classattr]
    const LEASE: u32 = notices::LEASE;
    #[classattr]
    const RELEASE: u32 = notices::RELEASE;
    #[classattr]
    const POST: u32 = notices::POST;

    #[new]
    fn new() -> PyResult<Self> {
        router::Router::start().map(Self).map_err(to_python)
    }

    fn fileno(&self) -> i32 {
        fd::raw(&self.0)
    }

    #[expect(unsafe_code)]
    fn adopt(
        &self,
        stream: usize,
        fds: (i32, i32),
        privileged: bool,
        contexts: Vec<u32>,
        unparsed: &[u8],
        unsent: &[u8],
    ) -> PyResult<()> {
        // SAFETY: the caller lends the descriptors of its stream, and holds the GIL until they are copied.
        let duplicate = |raw| unsafe { fd::duplicate(raw) };
        let input = duplicate(fds.0).map_err(to_python)?;
        let output = (fds.0 != fds.1)
            .then(|| duplicate(fds.1))
            .transpose()
            .map_err(to_python)?;
        self.0
            .adopt(
                stream,
                Handover {
                    input,
                    output,
                    privileged,
                    contexts: &contexts,
                    unparsed,
                    unsent,
                },
            )
            .map_err(to_python)
    }

    fn close(&self, stream: usize) {
        self.0.close(stream);
    }

    fn set_route(&self, context: u32, stream: Option<usize>) {
        self.0.set_route(context, stream);
    }

    fn send(&self, stream: usize, encoding: u16, address: [u32; 5], payload: &[u8]) -> PyResult<()> {
        self.0.send(
            stream,
            &Header::new(encoding, address, payload).map_err(to_python)?,
            payload,
        );
        Ok(())
    }

    fn take_referrals<'py>(&self, py: Python<'py>) -> Vec<Referred<'py>> {
        let convert = |referral| match referral {
            Referral::Frame { stream, frame } => (stream, Some(to_message(py, &frame)), None),
            Referral::Ended { stream, error } => (stream, None, error),
        };
        self.0.take_referrals().into_iter().map(convert).collect()
    }

    fn acknowledge(&self, stream: usize, length: usize) {
        self.0.acknowledge(stream, length);
    }

    fn has_addressed(&self, stream: usize, context: u32) -> bool {
        self.0.has_addressed(stream, context)
    }

    fn unsent(&self, stream: usize) -> usize {
        self.0.unsent(stream)
    }

    fn forwarded(&self) -> u64 {
        self.0.forwarded()
    }

    fn withdraw(&self, context: u32) -> usize {
        self.0.with_notices(|notices| notices.withdraw(context))
    }

    fn condemn(&self, context: u32) {
        self.0.with_notices(|notices| notices.condemn(context));
    }
}
