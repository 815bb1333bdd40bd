//! One try at the revision that a Plugin asks for.

use std::sync::Arc;

use parking_lot::Mutex;
use tenon_core::plugin::{Revision, Source, Stored, Tried};
use tenon_core::{Object, Plugin};
use tenon_sandbox::{Module, Wasm};
use tokio::sync::Notify;

use super::trial::Objection;
use super::{Accepted, Refusal};
use crate::plugin_status::cause;
use crate::source::{Packed, Unavailable};
use crate::worker::Worker;

/// The last image that was pulled, compressed, so that a tag is resolved once and not at every edit of the Plugin.
pub type Pulled = Arc<Mutex<Option<(String, Packed)>>>;

pub struct Attempt {
    pub worker: Arc<Worker>,
    pub object: Arc<Object>,
    pub plugin: Plugin,
    pub active: Option<Accepted>,
    pub history: Vec<Stored>,
    pub objection: Option<Objection>,
    pub grounds_changed: Arc<Notify>,
    pub pulled: Pulled,
}

pub async fn restore(worker: &Worker, stored: &Stored) -> Result<Accepted, Refusal> {
    let revision = stored.revision();
    let refuse = |problem| Refusal::of(Some(&revision), problem);
    let (behaviour, wasm) = worker.host.sources.restore(&worker.plugin, stored).await.map_err(refuse)?;
    let loaded = worker.host.sandbox.load(wasm).await;
    let module = loaded.map_err(|error| {
        refuse(Unavailable::unloadable(format_args!("the stored revision {}", stored.revision), error))
    })?;
    Ok(Accepted { revision, module: module.into(), behaviour, is_stored: true, is_pinned: false, tried: None })
}

impl Attempt {
    pub async fn run(self) -> Result<Accepted, Refusal> {
        match (self.asked_for().await, &self.active) {
            (Ok(accepted), Some(active)) if accepted.revision.revision == active.revision.revision => {
                Ok(Accepted { tried: Some(self.try_new_grants(active).await?), ..accepted })
            }
            (Ok(accepted), _) => Ok(Accepted { tried: Some(Tried::default().with(&self.plugin.spec)), ..accepted }),
            (Err(refusal), Some(active)) => {
                Err(Refusal { active_tried: self.try_new_grants(active).await.ok().map(Box::new), ..refusal })
            }
            (Err(refusal), None) => Err(refusal),
        }
    }

    /// Under a new grant the active revision may delete what its own trial could not see.
    async fn try_new_grants(&self, active: &Accepted) -> Result<Tried, Refusal> {
        let spec = &self.plugin.spec;
        if let Some(tried) = active.tried.as_ref().filter(|tried| !tried.covers(spec)) {
            let mut candidate = Accepted { tried: None, ..active.clone() };
            candidate.revision.revision = tried.approval(&active.revision.revision, spec);
            if spec.rollout.approve.as_ref() != Some(&candidate.revision.revision) {
                self.trial(&candidate, true).await?;
            }
        }
        Ok(active.tried.clone().unwrap_or_default().with(spec))
    }

    async fn asked_for(&self) -> Result<Accepted, Refusal> {
        if let Some(pin) = &self.plugin.spec.rollout.pin {
            return self.pinned(pin).await;
        }
        let invalid =
            |problem| Refusal::of(None, Unavailable { cause: cause("InvalidSpec", problem), may_pass: false });
        self.plugin.spec.behaviour().validate().map_err(invalid)?;
        let (packed, wasm) = self.read().await.map_err(|problem| Refusal::of(None, problem))?;
        let behaviour = self.plugin.spec.behaviour();
        let revision =
            Revision { revision: behaviour.revision(&wasm.digest), digest: wasm.digest.clone(), source: packed.source };
        let refuse = |problem| Refusal::of(Some(&revision), problem);
        let module = self.load(wasm).await.map_err(|error| refuse(Unavailable::unloadable(&packed.subject, error)))?;
        let mut candidate =
            Accepted { revision: revision.clone(), module, behaviour, is_stored: true, is_pinned: false, tried: None };
        if self.active.as_ref().is_some_and(|active| active.revision.revision == revision.revision && active.is_stored)
        {
            return Ok(candidate);
        }

        // The last good revision needs no second trial.
        let last = self
            .active
            .as_ref()
            .map(|active| &active.revision.revision)
            .or(self.history.first().map(|stored| &stored.revision));
        if ![last, self.plugin.spec.rollout.approve.as_ref()].contains(&Some(&revision.revision)) {
            self.trial(&candidate, last.is_none()).await?;
        }
        if let Err(error) =
            self.worker.host.sources.store(&self.object, &revision.revision, &candidate.behaviour, &packed).await
        {
            let message = format!("cannot store revision {}: {error}", revision.revision);
            if last.is_some_and(|last| *last != revision.revision) {
                return Err(refuse(Unavailable { cause: cause("WriteFailed", message), may_pass: error.code != 413 }));
            }
            tracing::warn!(
                plugin = self.plugin.name,
                detail = message,
                "running a revision that a restart could not go back to"
            );
            candidate.is_stored = false;
        }
        Ok(candidate)
    }

    async fn pinned(&self, pin: &str) -> Result<Accepted, Refusal> {
        let accepted = match (
            self.active.as_ref().filter(|active| active.revision.revision == pin),
            self.history.iter().find(|stored| stored.revision == pin),
        ) {
            (Some(active), _) => active.clone(),
            (None, Some(stored)) => restore(&self.worker, stored).await?,
            (None, None) => {
                let stored: Vec<_> = self.history.iter().map(|stored| stored.revision.as_str()).collect();
                let problem =
                    format!("it is not stored: remove spec.rollout.pin, or set it to one of [{}]", stored.join(", "));
                return Err(Refusal::of(
                    None,
                    Unavailable::invalid(format_args!("the pinned revision {pin}"), problem),
                ));
            }
        };
        Ok(Accepted { is_pinned: true, ..accepted })
    }

    async fn read(&self) -> Result<(Packed, Wasm), Unavailable> {
        let image = self.plugin.spec.image.as_ref();
        let earlier = self.pulled.lock().take().filter(|(pulled, _)| Some(pulled) == image);
        let is_fresh = earlier.is_none();
        let mut packed = match earlier {
            Some((_, packed)) => packed,
            None => self.worker.host.sources.read(&self.plugin).await?,
        };
        let wasm = packed.unpack().await?;
        if is_fresh && packed.source == Source::Image {
            let copy = wasm.clone();
            let compressed = tokio::task::spawn_blocking(move || copy.compress_quickly()).await;
            packed.bytes = compressed.ok().and_then(Result::ok).map_or(packed.bytes, Into::into);
        }
        *self.pulled.lock() = image.map(|image| (image.clone(), packed.clone()));
        Ok((packed, wasm))
    }

    async fn load(&self, wasm: Wasm) -> Result<Arc<Module>, tenon_sandbox::InvalidModule> {
        match self.active.as_ref().filter(|active| active.module.digest == wasm.digest) {
            Some(active) => Ok(active.module.clone()),
            None => self.worker.host.sandbox.load(wasm).await.map(Arc::new),
        }
    }
}
