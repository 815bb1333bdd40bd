//! The WASI that a guest gets: a clock that stands still, seeded randomness, capped output, a name, and nothing else.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tenon_core::Reason;
use tenon_core::units::show_bytes;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError};
use wasmtime_wasi::{HostMonotonicClock, HostWallClock, WasiCtx};

use crate::call::Moment;
use crate::limits::{OUTPUT_BYTES, RANDOM_BYTES_AT_ONCE};

pub fn context(moment: &Moment, output: &Output) -> WasiCtx {
    let mut secure = StdRng::from_seed(moment.seed);
    WasiCtx::builder()
        // Libraries such as Go's klog take it for granted that a program has a name.
        .arg("plugin")
        .stdout(output.clone())
        .stderr(output.clone())
        .wall_clock(FrozenClock(moment.since_epoch))
        .monotonic_clock(FrozenClock(moment.since_epoch))
        .insecure_random_seed(secure.random())
        .insecure_random(StdRng::from_rng(&mut secure))
        .secure_random(secure)
        .max_random_size(RANDOM_BYTES_AT_ONCE)
        .allow_tcp(false)
        .allow_udp(false)
        .allow_ip_name_lookup(false)
        .build()
}

struct FrozenClock(Duration);

impl HostWallClock for FrozenClock {
    fn resolution(&self) -> Duration {
        Duration::from_nanos(1)
    }

    fn now(&self) -> Duration {
        self.0
    }
}

impl HostMonotonicClock for FrozenClock {
    fn resolution(&self) -> u64 {
        1
    }

    /// Go's runtime takes a clock that reads 0 for a broken one, and does not start.
    fn now(&self) -> u64 {
        1
    }
}

/// Standard output and standard error, together.
#[derive(Clone, Default)]
pub struct Output(Arc<Mutex<Vec<u8>>>);

impl Output {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.0.lock()).into_owned()
    }
}

impl OutputStream for Output {
    fn write(&mut self, bytes: Bytes) -> Result<(), StreamError> {
        let mut written = self.0.lock();
        if written.len() + bytes.len() > OUTPUT_BYTES {
            let message =
                format!("the plugin printed more than {} in one call: make it log less", show_bytes(OUTPUT_BYTES));
            return Err(StreamError::Trap(Reason::LimitExceeded.because(message).into()));
        }
        written.extend_from_slice(&bytes);
        Ok(())
    }

    fn flush(&mut self) -> Result<(), StreamError> {
        Ok(())
    }

    fn check_write(&mut self) -> Result<usize, StreamError> {
        Ok(OUTPUT_BYTES)
    }
}

#[async_trait]
impl Pollable for Output {
    async fn ready(&mut self) {}
}

impl IsTerminal for Output {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Output {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 asks for this, and that is not linked.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}
