//! The cluster in memory must not lie: the bundled plugins' cases give the same results on a real API server.

use std::collections::BTreeSet;
use std::io::{Read, Write as _};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use tenon_core::k8s::write::{Verb, Write};
use tenon_core::plan::Event;
use tenon_core::{ApiError, Kind, Object, Resource, Target};
use tenon_e2e::{Plane, Value, block_on, bundled_module, json, repository};
use tenon_engine::{Cluster, Origin, Query};
use tenon_operator::runner::Direct;
use tenon_testkit::Project;

/// The real cluster, with two things added: a case's `unserved` kinds are hidden, and a delete waits for the collector.
struct Real {
    direct: Direct,
    unserved: Vec<String>,
    written: Mutex<BTreeSet<Target>>,
}

impl Real {
    async fn wait_for_garbage_collection(&self) -> Result<(), ApiError> {
        for _ in 0..3000 {
            let mut objects = Vec::new();
            for target in self.written() {
                objects.extend(self.direct.get(&target).await?);
            }
            let is_dangling = |object: &Arc<Object>| {
                object.owners.iter().any(|owner| objects.iter().all(|other| other.uid != owner.uid))
            };
            if !objects.iter().any(|object| is_dangling(object) && !object.deleting) {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        Err(ApiError::refusal(504, "the garbage collector does not come"))
    }

    fn written(&self) -> BTreeSet<Target> {
        self.written.lock().unwrap().clone()
    }

    /// Straight from etcd, since a namespace takes seconds to delete and every case needs an empty cluster.
    fn wipe(&self, plane: &Plane) {
        for Target { resource, namespace, name } in self.written() {
            let folder = match resource.plural.as_str() {
                "namespaces" if name == "default" => continue,
                "services" => "services/specs".to_owned(),
                plural if resource.is_built_in() || resource.group().ends_with(".k8s.io") => plural.to_owned(),
                plural => format!("{}/{plural}", resource.group()),
            };
            let key = format!("/registry/{folder}/{namespace}/{name}").replace("//", "/");
            let (body, mut reply) = (json!({"key": BASE64_STANDARD.encode(key)}).to_string(), String::new());
            let mut etcd = std::net::TcpStream::connect(plane.etcd.trim_start_matches("http://")).unwrap();
            write!(etcd, "POST /v3/kv/deleterange HTTP/1.0\r\nContent-Length: {}\r\n\r\n{body}", body.len()).unwrap();
            etcd.read_to_string(&mut reply).unwrap();
            assert!(
                block_on(self.direct.get(&resource.target(&namespace, &name))).unwrap().is_none(),
                "{name} is not wiped: {reply}"
            );
        }
    }
}

#[async_trait]
impl Cluster for Real {
    async fn resource(&self, kind: &Kind) -> Result<Option<Arc<Resource>>, ApiError> {
        let is_hidden =
            self.unserved.iter().any(|name| *name == kind.kind || *name == format!("{}.{}", kind.kind, kind.group));
        Ok(self.direct.resource(kind).await?.filter(|_| !is_hidden))
    }

    async fn status_schema(&self, resource: &Resource) -> Result<Arc<Value>, ApiError> {
        self.direct.status_schema(resource).await
    }

    async fn get(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        self.direct.get(target).await
    }

    async fn list(&self, resource: &Arc<Resource>, query: &Query) -> Result<Vec<Arc<Object>>, ApiError> {
        self.direct.list(resource, query).await
    }

    async fn with_parent(&self, resource: &Arc<Resource>, mark: &str) -> Result<Vec<Arc<Object>>, ApiError> {
        self.direct.with_parent(resource, mark).await
    }

    async fn fetch(&self, target: &Target) -> Result<Option<Arc<Object>>, ApiError> {
        self.direct.fetch(target).await
    }

    async fn write(&self, manager: &str, write: &Write) -> Result<Option<Arc<Object>>, ApiError> {
        self.written.lock().unwrap().insert(write.target.clone());
        let is_delete = matches!(write.verb, Verb::Delete { .. });
        let after = self.direct.write(manager, write).await?;
        if is_delete {
            self.wait_for_garbage_collection().await?;
        }
        Ok(after)
    }

    async fn emit(&self, _: &Target, _: &str, _: &Event, _: Origin) -> Result<(), ApiError> {
        Ok(())
    }
}

fn assert_cases_pass_on_a_real_server(plugin: &str) {
    let folder = repository().join("plugins").join(plugin);
    let crds: Vec<_> =
        [repository().join("crds"), folder.join("tests/crds")].into_iter().filter(|crds| crds.is_dir()).collect();
    assert_pass(&block_on(Project::open(&folder, Some(&bundled_module(plugin)))).unwrap(), &crds);
}

fn assert_pass(project: &Project, crds: &[PathBuf]) {
    let plane = Plane::start(crds);
    let (cases, mut failures) = (project.cases().unwrap(), Vec::new());
    for case in &cases {
        let cluster = Arc::new(Real {
            direct: Direct::new(plane.api.clone()),
            unserved: case.unserved.clone(),
            written: Mutex::default(),
        });
        let played = block_on(project.play(case, Some(cluster.clone())));
        failures.extend(played.err().map(|error| format!("FAIL {}\n{error:#}\n", case.name.value)));
        cluster.wipe(&plane);
    }
    assert!(
        !cases.is_empty() && failures.is_empty(),
        "{} of {} cases fail:\n{}",
        failures.len(),
        cases.len(),
        failures.join("\n")
    );
}

#[test]
fn the_hosts_own_rules_hold_in_memory_and_on_a_real_server() {
    let project = block_on(Project::open(&repository().join("host/e2e/plugins/puppet"), None)).unwrap();
    let report = block_on(project.test("", |_| ())).unwrap();
    assert!(report.passed(), "{}", report.summary());
    assert_pass(&project, &[repository().join("host/e2e/crds")]);
}

#[test]
fn auth_module() {
    assert_cases_pass_on_a_real_server("auth-module");
}

#[test]
fn authentik_secret() {
    assert_cases_pass_on_a_real_server("authentik-secret");
}

#[test]
fn config_watcher() {
    assert_cases_pass_on_a_real_server("config-watcher");
}

#[test]
fn flagd_proxy() {
    assert_cases_pass_on_a_real_server("flagd-proxy");
}

#[test]
fn ingress_tcp() {
    assert_cases_pass_on_a_real_server("ingress-tcp");
}
