//! Makes sure that a write which cannot be taken back is still wanted.
//!
//! A run rests on a cache, and may take a minute. Most writes can be put right by the next run. A deletion cannot, and
//! nor can an owner reference to a parent that has gone meanwhile, since the garbage collector acts on it at once.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use tenon_core::plugin::Access;
use tenon_core::{Object, Resource, Target, Version, parent};

use super::{Stop, Writer};
use crate::reads::Reads;
use crate::{Query, Read};

/// What one run has made sure of so far.
#[derive(Default)]
pub struct Confirmation<'a> {
    /// What the plugin read, until that has been seen to hold still.
    pub reads: Option<&'a Reads>,
    /// The uids that the run before wanted to delete too. Two runs that agree are enough, or an input that changes
    /// all the time would keep every deletion off.
    pub wanted_before: HashSet<Box<str>>,
    pub has_fetched_parent: bool,
}

impl Writer<'_> {
    /// Gives the parent as it is now. Only the first look of a deleting run goes past the cache.
    pub(super) async fn confirm_parent(&mut self, from_cache: bool) -> Result<Arc<Object>, Stop> {
        let (cluster, target) = (&self.run.cluster, &self.run.target);
        let now = if from_cache { cluster.get(target).await } else { cluster.fetch(target).await };
        let now = now.map_err(Stop::Refused)?.filter(|now| parent::asks_the_same(&self.parent, now));
        now.ok_or(Stop::Stale)
    }

    pub(super) async fn confirm_deletion(&mut self, live: &Object) -> Result<(), Stop> {
        if !self.confirmation.wanted_before.contains(&live.uid)
            && let Some(reads) = self.confirmation.reads.take()
            && !self.still_hold(reads).await?
        {
            return Err(Stop::Stale);
        }
        let from_cache = std::mem::replace(&mut self.confirmation.has_fetched_parent, true);
        self.confirm_parent(from_cache).await?;
        if self.run.cluster.is_superseded() { Err(Stop::Stale) } else { Ok(()) }
    }

    /// Whether each read would get the same answer now, apart from this run's own writes.
    async fn still_hold(&self, reads: &Reads) -> Result<bool, Stop> {
        let cluster = &self.run.cluster;
        let mut skipped: HashSet<_> = self.written.iter().map(|written| &written.target).collect();
        let written = skipped.clone();
        let parent = Read::Get { target: self.run.target.clone(), found: Some(self.run.parent.clone()) };
        for read in reads.asked.iter().chain([&parent]) {
            let holds = match read {
                Read::Get { target, found } if skipped.insert(target) => {
                    let now = cluster.fetch(target).await.map_err(Stop::Refused)?;
                    now.as_ref().map(|now| &now.version) == found.as_ref().map(|found| &found.version)
                }
                Read::List { resource, query, found, .. } => self.list_holds(resource, query, found, &written).await?,
                Read::Get { .. } | Read::Serves { .. } => true,
            };
            if !holds {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn list_holds(
        &self,
        resource: &Arc<Resource>,
        query: &Query,
        found: &[Arc<Object>],
        written: &HashSet<&Target>,
    ) -> Result<bool, Stop> {
        let rights = self.run.rights();
        let versions = |objects: &[Arc<Object>]| -> HashMap<Target, Version> {
            let visible = objects.iter().filter(|object| !object.is_token);
            let all = visible.map(|object| (resource.target(&object.namespace, &object.name), object.version.clone()));
            all.filter(|(target, _)| !written.contains(target) && rights.allows(Access::Read, target)).collect()
        };
        let now = self.run.cluster.list(resource, query).await.map_err(Stop::Refused)?;
        Ok(versions(&now) == versions(found))
    }
}
