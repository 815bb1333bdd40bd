//! The thread that renews the Lease and answers probes.
//!
//! It runs nothing else, and has connections of its own. So whatever a plugin makes the other threads do, the host
//! neither loses its Lease nor looks dead to the kubelet.

use tokio::runtime::{Builder, Handle, Runtime};
use tokio_util::task::AbortOnDropHandle;

/// A runtime with one thread. Its tasks end when it is dropped.
pub struct Lifeline {
    handle: Handle,
    runtime: Option<Runtime>,
}

impl Lifeline {
    /// Starts the thread.
    pub fn start() -> std::io::Result<Self> {
        let runtime = Builder::new_multi_thread().worker_threads(1).thread_name("lifeline").enable_all().build()?;
        Ok(Self { handle: runtime.handle().clone(), runtime: Some(runtime) })
    }

    /// Runs a task on the thread until the handle is dropped.
    pub fn spawn<T: Send + 'static>(&self, task: impl Future<Output = T> + Send + 'static) -> AbortOnDropHandle<T> {
        AbortOnDropHandle::new(self.handle.spawn(task))
    }

    /// Makes a client or a listener whose sockets are served by this thread.
    pub fn own<T>(&self, make: impl FnOnce() -> T) -> T {
        let _entered = self.handle.enter();
        make()
    }
}

impl Drop for Lifeline {
    fn drop(&mut self) {
        // A plain drop waits for the thread, which async code may not do.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::net::{TcpListener, TcpStream};

    use tokio::io::AsyncWriteExt;

    use super::*;

    #[tokio::test]
    async fn it_answers_while_the_only_other_thread_is_blocked() {
        let (lifeline, listener) = (Lifeline::start().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
        let address = listener.local_addr().unwrap();
        listener.set_nonblocking(true).unwrap();
        let listener = lifeline.own(|| tokio::net::TcpListener::from_std(listener)).unwrap();
        let _server = lifeline.spawn(async move { listener.accept().await?.0.write_all(b"ok").await });

        let (mut stream, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
        stream.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
        stream.read_to_string(&mut answer).unwrap();
        assert_eq!(answer, "ok");
    }
}
