//! Runs cases side by side.

use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::oneshot;

/// The most cases that run at once, however many processors there are.
const MAX_THREADS: usize = 8;
/// A case gets as much stack as on a program's main thread.
const STACK_BYTES: usize = 8 << 20;

/// Starts to do `work` for each item, on one thread for each processor. Returns a receiver for each result, in order.
pub fn start<Item: Send + 'static, Done: Send + 'static>(
    items: Vec<Item>,
    work: impl AsyncFn(Item) -> Done + Clone + Send + 'static,
) -> Result<Vec<oneshot::Receiver<Done>>> {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_THREADS).min(items.len());
    let (senders, receivers): (Vec<_>, Vec<_>) = items.iter().map(|_| oneshot::channel()).unzip();
    let queue = Arc::new(Mutex::new(items.into_iter().zip(senders)));
    for _ in 0..threads {
        let (work, queue) = (work.clone(), queue.clone());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        std::thread::Builder::new().name("cases".into()).stack_size(STACK_BYTES).spawn(move || {
            for (item, sender) in std::iter::from_fn(|| queue.lock().next()) {
                if sender.send(runtime.block_on(work(item))).is_err() {
                    // The caller no longer waits for the results.
                    return;
                }
            }
        })?;
    }
    Ok(receivers)
}
