//! The call that a unit test is making. Each thread has its own, so that tests can run in parallel.

use std::cell::RefCell;
use std::collections::HashMap;

use jiff::Timestamp;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::run::Run;
use crate::Kind;
use crate::wit::bindings::tenon::operator::http::Response;

/// All that the plugin can learn during a call.
#[derive(Clone)]
pub struct World {
    pub objects: Vec<Value>,
    pub unserved: Vec<Kind>,
    /// By the endpoint, and the method with the URL.
    pub replies: HashMap<(String, String), Response>,
    pub now: Timestamp,
    pub seed: u64,
}

/// One call under way.
pub struct Call {
    pub world: World,
    /// What the plugin has read and planned so far.
    pub run: Run,
    random_blocks: u64,
}

thread_local! {
    static CURRENT: RefCell<Option<Call>> = const { RefCell::new(None) };
}

/// Ends this thread's call when it is dropped, which also happens if the plugin panics.
struct Ender;

impl Drop for Ender {
    fn drop(&mut self) {
        CURRENT.set(None);
    }
}

/// Runs `plugin` in this world. Returns what it returned, and `run` with all that it read and planned.
pub fn make<T>(world: World, run: Run, plugin: impl FnOnce() -> T) -> (T, Run) {
    let _ender = Ender;
    CURRENT.set(Some(Call { world, run, random_blocks: 0 }));
    let returned = plugin();
    (returned, with(|call| call.run.clone()))
}

/// Gives access to this thread's call, and panics if there is none.
pub fn with<T>(work: impl FnOnce(&mut Call) -> T) -> T {
    CURRENT.with_borrow_mut(|call| call.as_mut().map(work)).unwrap_or_else(|| {
        panic!("no host is here to answer reads and take a plan: call the plugin through tenon_sdk::testing::Test")
    })
}

/// The test's time, if a call is under way.
pub fn now() -> Option<Timestamp> {
    CURRENT.with_borrow(|call| Some(call.as_ref()?.world.now))
}

/// Fills `buffer` from the test's seed. Returns whether a call is under way, and leaves `buffer` alone if not.
pub fn fill_from_seed(buffer: &mut [u8]) -> bool {
    CURRENT.with_borrow_mut(|call| {
        let Some(call) = call else { return false };
        for chunk in buffer.chunks_mut(32) {
            call.random_blocks += 1;
            let block = Sha256::digest([call.world.seed, call.random_blocks].map(u64::to_le_bytes).concat());
            chunk.copy_from_slice(&block[..chunk.len()]);
        }
        true
    })
}
