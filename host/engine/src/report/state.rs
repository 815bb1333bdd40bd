//! What one run of an object leaves for the next.

use std::time::Duration;

use tenon_core::Version;

use super::flapping::Flapping;
use crate::events::Announced;
use crate::write::send_log::SendLog;

/// What the host remembers about one object between runs. Losing it costs at most a needless request.
#[derive(Default)]
pub struct RunState {
    /// The Events that need not be sent again. A new host can fill this from the Events in the cluster.
    pub announced: Announced,
    /// The parent's edit stamp after the plugin last patched it, so that a rollout does not take that for someone's edit.
    pub own_edit: Option<[u8; 2]>,
    pub(crate) flapping: Option<Box<Flapping>>,
    /// Hashes of the requests that changed nothing, and so are not worth sending again.
    pub(crate) idle_requests: Vec<u64>,
    /// Hashes of the differences from the plan that are known to be the server's own doing.
    pub(crate) rewrites: Box<[u64]>,
    /// The outline of the last plan that was wholly written, by which the log tells a repair from a new child.
    pub(crate) written_outline: u64,
    /// The parent's version when the last run ended.
    pub(crate) version: Version,
    /// When the plugin's own timer runs out or a reply expires, as the time since the Unix epoch.
    pub(crate) timer: Option<Duration>,
    /// The uids of what the last run would have deleted, if it was stale.
    pub(crate) deletions: Box<[Box<str>]>,
    /// The sends that have been tried and are still planned.
    pub(crate) sends: SendLog,
}

impl RunState {
    /// Forgets the recent writes and sends, so that they cause no slowdown. It is for a run that a person asks for, and
    /// for a test case, whose steps are far apart though its clock is frozen.
    pub fn calm_down(&mut self) {
        self.flapping = None;
        self.sends = SendLog::default();
    }

    /// Whether the latest plan has a send that has been tried, so that a new host would try it again.
    pub fn has_open_sends(&self) -> bool {
        !self.sends.is_empty()
    }
}
