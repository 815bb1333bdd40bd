//! Whether the host is ready, and if not, why.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::cache::{Health, Watch, Watches};
use crate::leader::Elector;

/// What readiness is judged by.
pub struct Probes {
    /// Every open watch.
    pub watches: Arc<Watches>,
    /// The Lease.
    pub elector: Arc<Elector>,
    /// True while a standby is still compiling the active modules for the first time.
    pub is_compiling: Arc<AtomicBool>,
}

impl Probes {
    /// All that is wrong with the Lease or with any watch, a line each.
    pub fn problems(&self) -> String {
        self.problems_with(|_| true)
    }

    /// The same for a rolling update, which one plugin's trouble must not hold up, but which should wait for the compiler.
    pub fn own_problems(&self) -> String {
        if self.is_compiling.load(Ordering::Relaxed) {
            "compiling\n".into()
        } else {
            self.problems_with(|watch| !watch.is_for_plugins())
        }
    }

    fn problems_with(&self, counts: fn(&Watch) -> bool) -> String {
        let watches = self.watches.all();
        let unhealthy = watches.iter().filter(|watch| counts(watch)).filter_map(|watch| {
            let plural =
                if watch.is_for_plugins() { watch.collection().to_string() } else { watch.resource().plural.clone() };
            match watch.health() {
                Health::Live | Health::NoNamespace => None,
                Health::Syncing => Some(format!("{plural}: syncing\n")),
                Health::Interrupted(error) | Health::Stale(error) | Health::Failed(error) => {
                    Some(format!("{plural}: {error}\n"))
                }
            }
        });
        let lease = self.elector.trouble().map(|error| format!("cannot take or renew the lease: {error}\n"));
        lease.into_iter().chain(unhealthy).collect()
    }
}
