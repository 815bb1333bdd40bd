//! Answers a guest's reads under its grants and endpoints, and adds each to the run's record.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tenon_core::http::{Request, Response, reply};
use tenon_core::plan::ObjectRef;
use tenon_core::plan::grants::{Rights, token_refusal};
use tenon_core::plan::intent::not_served;
use tenon_core::plan::request::{CheckedRequest, check_read};
use tenon_core::spec::Access;
use tenon_core::{Fault, Kind, Object, Reason, Resource, Target};
use tenon_sandbox::Reader;
use tenon_sandbox::limits::READ_BYTES;

use crate::cluster::{Cluster, Query};
use crate::context::Context;
use crate::program::Program;
use crate::record::{HttpRead, Read, Record};
use crate::requests::{get, list, read_failed, resource};
use crate::services::{Reply, Services};

/// The [`Reader`] of one run. It owns its inputs, because the sandbox may keep a read beyond a guest's instance.
pub struct Recorder {
    program: Arc<Program>,
    cluster: Arc<dyn Cluster>,
    services: Arc<dyn Services>,
    /// Whether no reply from before this run may be used.
    must_be_fresh: bool,
    parent: Target,
    record: Mutex<Record>,
}

impl Recorder {
    pub fn new(context: &Context, must_be_fresh: bool) -> Self {
        let mut record = Record::new(context.target, context.parent);
        record.has_sensitive_receipts = context.program.plugin.spec.endpoints.iter().any(|it| it.sensitive);
        Self {
            program: context.program.clone(),
            cluster: context.environment.cluster.clone(),
            services: context.environment.services.clone(),
            must_be_fresh,
            parent: context.target.clone(),
            record: Mutex::new(record),
        }
    }

    /// Hands over the record, once the call has ended.
    pub fn take(&self) -> Record {
        std::mem::take(&mut self.record.lock())
    }

    fn rights(&self) -> Rights<'_> {
        self.program.rights(&self.parent)
    }

    async fn granted_resource(
        &self,
        api_version: &str,
        kind: &str,
        namespace: Option<&str>,
    ) -> Result<Arc<Resource>, Fault> {
        let kind = parse_kind(api_version, kind)?;
        self.rights().require_kind(Access::Read, &kind, namespace, "")?;
        resource(&*self.cluster, &kind).await?.ok_or_else(|| not_served(&kind))
    }

    /// A guest that asks twice is told the same, so its plan depends on one version of each object.
    async fn first_answer(&self, target: &Target, listed: Option<Arc<Object>>) -> Result<Option<Arc<Object>>, Fault> {
        if let Some(known) = self.record.lock().earlier_answer(target) {
            return Ok(known);
        }
        let found = match listed.filter(|listed| listed.has_body() && !target.resource.is_bulky()) {
            Some(listed) => Some(listed),
            None => get(&*self.cluster, target).await?,
        };
        if found.as_ref().is_none_or(|found| !found.is_token_secret) {
            self.record.lock().add_object(target, found.clone());
        }
        Ok(found)
    }

    /// The reply that the guest had when it asked the same before, unless it now wants a newer one.
    fn earlier_reply(&self, request: &CheckedRequest, max_age: Duration) -> Option<Reply> {
        let record = self.record.lock();
        let earlier = record.http_reads().filter(|it| it.max_age <= max_age && it.request == *request).last()?;
        let HttpRead { response, is_fresh, poll_at, .. } = &**earlier;
        Some(Reply { response: response.clone()?, is_fresh: *is_fresh, poll_at: *poll_at })
    }

    /// Passes a reply on, unless its status says nothing about what was asked for.
    fn accept(&self, request: &CheckedRequest, response: Arc<Response>) -> Result<Arc<Response>, String> {
        let status = response.status;
        if !reply::fails_read(status, &request.accept) {
            return Ok(response);
        }
        if !reply::refuses_login(status) {
            return Err(format!("the server answered {status}"));
        }
        // One of the earlier replies may hold a login that has expired.
        self.record.lock().http_reads().for_each(|earlier| self.services.forget(&earlier.request));
        Err(format!("the server answered {status}. Check the endpoint's credential, and what that may do"))
    }
}

fn parse_kind(api_version: &str, kind: &str) -> Result<Kind, Fault> {
    Kind::parse(api_version, kind).map_err(|cause| Reason::InvalidPlan.because(cause))
}

#[async_trait]
impl Reader for Recorder {
    async fn get(&self, reference: ObjectRef) -> Result<Option<Arc<Object>>, Fault> {
        let resource =
            self.granted_resource(&reference.api_version, &reference.kind, reference.namespace.as_deref()).await?;
        let target = self.rights().locate(&resource, reference.namespace.as_deref(), &reference.name)?;
        self.rights().require(Access::Read, &target)?;
        let found = self.first_answer(&target, None).await?;
        if found.as_ref().is_some_and(|found| found.is_token_secret) {
            return Err(token_refusal(&target));
        }
        self.record.lock().add_read(Read::Get { target, found: found.clone() });
        Ok(found)
    }

    async fn list(
        &self,
        api_version: &str,
        kind: &str,
        namespace: Option<&str>,
        selector: &str,
    ) -> Result<Vec<Arc<Object>>, Fault> {
        let resource = self.granted_resource(api_version, kind, namespace).await?;
        let rights = self.rights();
        let query = Query {
            namespace: rights.list_scope(&resource, namespace)?,
            selector: selector.parse().map_err(|cause: String| Reason::InvalidPlan.because(cause))?,
        };
        let listed = list(&*self.cluster, rights, &resource, &query)
            .await
            .map_err(|error| read_failed(&resource.plural, error))?;

        let (mut found, mut bytes) = (Vec::new(), 0);
        for object in listed {
            let target = resource.target(&object.namespace, &object.name);
            // Past the limit the sandbox ends the call, so loading more would be waste.
            if bytes <= READ_BYTES && rights.allows(Access::Read, &target) {
                let object = self
                    .first_answer(&target, Some(object))
                    .await?
                    .filter(|object| !object.is_token_secret && query.matches(object));
                bytes += object.as_ref().map_or(0, |object| object.json().len());
                found.extend(object);
            }
        }
        self.record.lock().add_read(Read::List { resource, query, selector: selector.into(), found: found.clone() });
        Ok(found)
    }

    async fn serves(&self, api_version: &str, kind: &str) -> Result<bool, Fault> {
        let kind = parse_kind(api_version, kind)?;
        let served = resource(&*self.cluster, &kind).await?.is_some();
        self.record.lock().add_read(Read::Serves { kind, served });
        Ok(served)
    }

    async fn http(&self, request: Request, options: Option<&str>) -> Result<Arc<Response>, Fault> {
        let (request, max_age) = check_read(request, options, self.rights())?;
        let answer = match self.earlier_reply(&request, max_age) {
            Some(reply) => Ok(reply),
            None => self.services.read(&request, max_age, self.must_be_fresh).await,
        };
        let passed = match &answer {
            Ok(reply) => self.accept(&request, reply.response.clone()),
            Err(unanswered) => Err(unanswered.cause.clone()),
        };
        let passed =
            passed.map_err(|cause| Reason::ReadFailed.because(format!("{request} failed: {cause}. It is tried again")));
        let read = match answer {
            Ok(Reply { response, is_fresh, poll_at }) => {
                HttpRead { request, response: Some(response), max_age, is_fresh, poll_at }
            }
            Err(_) => HttpRead {
                request,
                response: None,
                max_age,
                is_fresh: true,
                poll_at: self.services.elapsed() + max_age,
            },
        };
        self.record.lock().add_read(Read::Http(read.into()));
        passed
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{Scene, reference, secret};

    #[tokio::test]
    async fn a_guest_that_asks_again_is_told_the_same_and_each_read_is_recorded() {
        let scene = Scene::new();
        let (first, recorder) = (scene.put(&secret("a"), json!({})), Recorder::new(&scene.context(), false));
        recorder.get(reference("a")).await.unwrap();
        scene.put(&secret("a"), json!({}));
        assert_eq!(recorder.get(reference("a")).await.unwrap().unwrap().version, first.version);
        assert_eq!(recorder.list("v1", "Secret", None, "").await.unwrap()[0].version, first.version);
        assert!(matches!(recorder.take().reads(), [Read::Get { .. }, Read::Get { .. }, Read::List { .. }]));
    }

    #[tokio::test]
    async fn a_read_that_no_grant_allows_is_refused_and_not_recorded() {
        let recorder = Recorder::new(&Scene::new().context(), false);
        let elsewhere = ObjectRef { namespace: Some("elsewhere".into()), ..reference("a") };
        assert_eq!(recorder.get(elsewhere).await.unwrap_err().reason, Reason::Forbidden);
        assert!(recorder.take().reads().is_empty());
    }
}
