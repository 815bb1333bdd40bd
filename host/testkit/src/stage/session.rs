//! The outside services as one run of a test sees them. It passes each request on, and notes the sends in the journal.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tenon_core::http::Response;
use tenon_core::plan::request::{CheckedRequest, Purpose};
use tenon_engine::{ReadySend, Reply, Services, Unanswered};

use super::journal::Journal;
use crate::services::{MemoryServices, Served, Turns};

pub struct Session {
    pub services: Arc<MemoryServices>,
    pub journal: Arc<Mutex<Journal>>,
    pub seed: u8,
    pub turns: Mutex<Turns>,
}

impl Session {
    fn serve(&self, request: &CheckedRequest, purpose: Purpose) -> Result<Response, Unanswered> {
        let Served { answer, is_passing, is_lost } =
            self.services.serve(request, purpose, &mut self.turns.lock(), self.seed);
        let mut journal = self.journal.lock();
        journal.passing_replies += usize::from(is_passing);
        journal.has_lost_reply |= is_lost;
        if purpose == Purpose::Send {
            journal.sends.push(request.clone());
            journal.checkpoint(|| format!("if the reply to {request} is lost"));
        }
        answer
    }
}

#[async_trait]
impl Services for Session {
    async fn read(&self, request: &CheckedRequest, max_age: Duration, _: bool) -> Result<Reply, Unanswered> {
        Ok(Reply { response: self.serve(request, Purpose::Read)?.into(), is_fresh: true, poll_at: max_age })
    }

    async fn prepare_send<'a>(&'a self, request: &'a CheckedRequest) -> Result<ReadySend<'a>, Unanswered> {
        Ok(Box::pin(async { self.serve(request, Purpose::Send) }))
    }
}
