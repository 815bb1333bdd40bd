//! One test's part of a cluster: a namespace, a host namespace, and a service account for its host.
//!
//! Objects are named as in test cases, `Kind/name` or `Kind/namespace/name`, and expected in the same way too.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex};

use base64::prelude::{BASE64_STANDARD, Engine};
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;
use tenon_core::json::{self, text};
use tenon_core::k8s::write::{Verb, Write};
use tenon_core::{ApiError, Target, manifest};
use tenon_operator::kube::{Collection, resources};
use tenon_testkit::case::read_objects;
use tenon_testkit::kinds::{Kinds, is_crd};
use tenon_testkit::{diff, matching};

use crate::{Host, Plane, Ran, block_on, eventually, repository, tenon_binary};

/// One test's view of a cluster, through which it changes objects, starts hosts and waits for results.
pub struct World {
    /// The namespace of objects that name none. In a shared cluster it is also the shard.
    pub name: String,
    /// The namespace in which this world's hosts keep their modules and their Lease.
    pub host_namespace: String,
    /// The control plane, which other worlds may share.
    pub plane: Arc<Plane>,
    /// A temporary folder for the test's own files.
    pub folder: TempDir,
    /// Whether other tests use the same cluster.
    pub(crate) is_shared: bool,
    /// How long the audit log was when this world began. What came before is other tests'.
    pub(crate) audit_start: u64,
    kinds: Mutex<Kinds>,
}

/// One of the host's requests, from the API server's audit log.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// Such as `list` or `patch`.
    pub verb: String,
    /// Such as `secrets` or `plugins/status`.
    pub resource: String,
    /// The object's name, which is empty in a request for a collection.
    pub name: String,
    /// Whether the request only asked what would happen.
    pub is_dry_run: bool,
}

fn standard_crds() -> Vec<PathBuf> {
    ["crds", "host/e2e/crds"].map(|folder| repository().join(folder)).into()
}

impl World {
    /// Makes a world in the cluster that most tests share. That has the CRDs of `crds/` and the puppets', and no
    /// bundled Plugin.
    pub fn shared() -> Self {
        static PLANE: LazyLock<Arc<Plane>> = LazyLock::new(|| Arc::new(Plane::start(&standard_crds())));
        static WORLDS: AtomicUsize = AtomicUsize::new(0);
        let name = format!("w{:03}", WORLDS.fetch_add(1, Ordering::Relaxed));
        let world = Self::new(PLANE.clone(), &name, &format!("host-{name}"), true, &standard_crds());
        [&world.name, &world.host_namespace].into_iter().for_each(|namespace| world.add_namespace(namespace));
        world.add_account()
    }

    /// Makes a world with a cluster of its own, in the namespace `default`, with only these files or folders of CRDs
    /// applied.
    pub fn alone(crds: &[PathBuf]) -> Self {
        crate::host::warm_cache(&tenon_binary().with_file_name("test-cache/tenon"));
        Self::new(
            Arc::new(Plane::start(crds)),
            "default",
            "tenon-system",
            false,
            &[standard_crds(), crds.into()].concat(),
        )
        .add_account()
    }

    fn new(plane: Arc<Plane>, name: &str, host_namespace: &str, is_shared: bool, crds: &[PathBuf]) -> Self {
        let files_of = |path: &PathBuf| {
            std::fs::read_dir(path)
                .map_or_else(|_| vec![path.clone()], |entries| entries.flatten().map(|entry| entry.path()).collect())
        };
        let files =
            crds.iter().flat_map(files_of).filter(|file| file.extension().is_some_and(|extension| extension == "yaml"));
        let crds: Vec<_> = files.flat_map(|file| read_objects(&file).expect("a CRD")).collect();
        let folder = TempDir::new().expect("a folder");
        Self {
            name: name.into(),
            host_namespace: host_namespace.into(),
            audit_start: plane.audit_log.metadata().map_or(0, |log| log.len()),
            plane,
            folder,
            is_shared,
            kinds: Mutex::new(Kinds::new(&crds)),
        }
    }

    /// The host's account starts as an administrator, through the ClusterRoleBinding `tenon-NAME`.
    fn add_account(self) -> Self {
        self.apply(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "tenon"}}));
        self.bind_role("cluster-admin");
        self.file("kubeconfig", self.kubeconfig_of(&self.name, "tenon"));
        self
    }

    /// The text of a kubeconfig with a fresh token of this service account.
    pub fn kubeconfig_of(&self, namespace: &str, account: &str) -> String {
        let request = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "metadata": {"name": account}, "spec": {"expirationSeconds": 86_400}});
        let tokens = resources::built_in("v1", "TokenRequest", &format!("serviceaccounts/{account}/token"), true);
        let issued =
            block_on(self.plane.api.send(&tokens.target(namespace, account), Verb::Create(request))).expect("a token");
        let kubeconfig = json!({
            "current-context": "host",
            "clusters": [{"name": "local", "cluster": {"server": self.plane.server, "certificate-authority": self.plane.certificate}}],
            "users": [{"name": "host", "user": {"token": issued.expect("a token").field("status")["token"]}}],
            "contexts": [{"name": "host", "context": {"cluster": "local", "user": "host"}}],
        });
        kubeconfig.to_string()
    }

    /// Gives the host's account this ClusterRole in place of the one before.
    pub fn bind_role(&self, role: &str) {
        let binding = format!("ClusterRoleBinding/tenon-{}", self.name);
        self.find(&binding).inspect(|_| self.delete(&binding));
        self.apply(json!({
            "apiVersion": "rbac.authorization.k8s.io/v1",
            "kind": "ClusterRoleBinding",
            "metadata": {"name": format!("tenon-{}", self.name)},
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "ServiceAccount", "namespace": self.name, "name": "tenon"}],
        }));
    }

    /// Creates a namespace, unless it exists.
    pub fn add_namespace(&self, name: &str) {
        self.apply(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
    }

    /// Writes a file in the world's own folder.
    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.path().join(name);
        std::fs::write(&path, content).expect("a file");
        path
    }

    /// The kubeconfig file that this world's hosts run with.
    pub fn host_kubeconfig(&self) -> PathBuf {
        self.folder.path().join("kubeconfig")
    }

    /// A `tenon` command for this world's namespaces, with this kubeconfig and the tests' compile cache.
    pub fn tenon_as(&self, kubeconfig: &Path) -> Command {
        let mut command = Command::new(tenon_binary());
        command.arg("--kubeconfig").arg(kubeconfig).args(["--host-namespace", &self.host_namespace, "-n", &self.name]);
        command.env("XDG_CACHE_HOME", tenon_binary().with_file_name("test-cache"));
        command
    }

    /// Runs `tenon` as the administrator.
    pub fn tenon(&self, arguments: &[&str]) -> Ran {
        Ran::of(self.tenon_as(&self.plane.kubeconfig).args(arguments))
    }

    /// Runs `kubectl` as the administrator, in the world's namespace.
    pub fn kubectl(&self, arguments: &[&str]) -> Ran {
        let mut command = Command::new(&self.plane.kubectl);
        command
            .arg("--kubeconfig")
            .arg(&self.plane.kubeconfig)
            .arg("--cache-dir")
            .arg(self.folder.path().join("cache"));
        Ran::of(command.args(["-n", &self.name]).args(arguments))
    }

    /// Starts a host, and returns once it serves its probes.
    pub fn start_host(&self) -> Host {
        self.start_host_with(&[])
    }

    /// Starts a host with these further flags. In a shared cluster it serves the world's own shard by default.
    pub fn start_host_with(&self, flags: &[&str]) -> Host {
        let mut command = self.tenon_as(&self.host_kubeconfig());
        command
            .arg("run")
            .args(
                (self.is_shared && !flags.iter().any(|flag| flag.starts_with("--shard")))
                    .then(|| format!("--shard={}", self.name)),
            )
            .args(flags);
        Host::start(command)
    }

    /// Kills the host of a cluster of its own, and spares the next one the wait for its lease.
    pub fn crash(&self, mut host: Host) {
        host.signal(Signal::KILL);
        host.wait_exit();
        self.kubectl(&["delete", "--raw", "/apis/coordination.k8s.io/v1/namespaces/tenon-system/leases/tenon"]);
    }

    /// Resolves a reference such as `Secret/name`.
    #[track_caller]
    pub fn target(&self, reference: &str) -> Target {
        self.kinds.lock().expect("no panic").parse_reference(reference, &self.name).expect("a reference")
    }

    /// Sends one write under this field manager. Returns the stored object, or null if it is gone.
    pub fn write_as(&self, manager: &str, target: Target, verb: Verb) -> Result<Value, ApiError> {
        let written = block_on(self.plane.api.write(manager, &Write { target, verb, dry_run: false }))?;
        Ok(written.map(|object| object.value()).unwrap_or_default())
    }

    /// Sends a server-side apply as the manager `test`, and returns the stored object or the refusal.
    pub fn try_apply(&self, object: Value) -> Result<Value, ApiError> {
        let mut kinds = self.kinds.lock().expect("no panic");
        if is_crd(&object) {
            kinds.define(&object);
        }
        let target = kinds.target_of(&object, &self.name).expect("a known kind");
        drop(kinds);
        self.write_as("test", target, Verb::Apply(object))
    }

    /// Like [`Self::try_apply`], and panics if the object is refused.
    #[track_caller]
    pub fn apply(&self, object: Value) -> Value {
        self.try_apply(object).expect("the object is accepted")
    }

    /// Applies each document in the text.
    #[track_caller]
    pub fn apply_yaml(&self, yaml: &str) {
        manifest::objects(yaml).expect("YAML").into_iter().for_each(|object| drop(self.apply(object)));
    }

    /// Applies each object in a file or folder. `path` is relative to the repository's root.
    #[track_caller]
    pub fn apply_file(&self, path: &str) {
        read_objects(&repository().join(path))
            .expect("objects")
            .into_iter()
            .for_each(|object| drop(self.apply(object)));
    }

    /// Sends a merge patch as the manager `person`.
    #[track_caller]
    pub fn patch(&self, reference: &str, patch: Value) -> Value {
        self.write_as("person", self.target(reference), Verb::Merge(patch)).expect("the patch is accepted")
    }

    /// Sends a merge patch to the status. There is no kubelet, so tests report on a Job or a Deployment themselves.
    #[track_caller]
    pub fn patch_status(&self, reference: &str, status: Value) -> Value {
        self.write_as("person", self.target(reference), Verb::MergeStatus(json!({"status": status})))
            .expect("the status is accepted")
    }

    /// Asks for an object's deletion, and does not wait for it.
    #[track_caller]
    pub fn delete(&self, reference: &str) {
        let verb = Verb::delete(text(&self.get(reference)["metadata"]["uid"]));
        self.write_as("person", self.target(reference), verb).expect("the object is deleted");
    }

    /// Reads an object, if it exists. A Secret comes with `stringData` too.
    #[track_caller]
    pub fn find(&self, reference: &str) -> Option<Value> {
        block_on(self.plane.api.get(&self.target(reference)))
            .expect("an answer")
            .map(|object| matching::with_string_data(object.value()))
    }

    /// Reads an object that must exist.
    #[track_caller]
    pub fn get(&self, reference: &str) -> Value {
        self.find(reference).unwrap_or_else(|| panic!("{reference} does not exist"))
    }

    /// Lists every object of a kind in a namespace. An empty namespace means all of them.
    pub fn list(&self, kind: &str, namespace: &str) -> Vec<Value> {
        let Target { resource, namespace, .. } = self.target(&format!("{kind}/{namespace}/any"));
        let objects = block_on(self.plane.api.list(&Collection { namespace, ..Collection::of(resource) }, usize::MAX));
        objects.expect("a list").iter().map(|object| matching::with_string_data(object.value())).collect()
    }

    /// Waits until the object matches, and gives it.
    #[track_caller]
    pub fn wait(&self, reference: &str, expected: Value) -> Value {
        matching::validate(&expected).expect("an expectation");
        eventually(reference, || match self.find(reference) {
            Some(actual) if matching::matches(&expected, &actual) => Ok(actual),
            Some(actual) => Err(format!(
                "{}status: {}",
                diff::unified("expected", &expected, "actual", &matching::project(&expected, &actual)),
                actual["status"]
            )),
            None => Err("it does not exist".into()),
        })
    }

    /// Waits until the object no longer exists.
    #[track_caller]
    pub fn wait_absent(&self, reference: &str) {
        eventually(&format!("{reference} to go"), || {
            self.find(reference).map_or(Ok(()), |object| Err(object.to_string()))
        });
    }

    /// Waits until the condition has this reason for the object's latest generation, and gives its message.
    #[track_caller]
    pub fn wait_condition(&self, reference: &str, kind: &str, reason: &str) -> String {
        eventually(&format!("{reference} to have {kind}: {reason}"), || {
            let object = self.find(reference).ok_or("it does not exist")?;
            let expected =
                json!({"type": kind, "reason": reason, "observedGeneration": object["metadata"]["generation"]});
            let found = json::items(&object["status"]["conditions"])
                .iter()
                .find(|condition| matching::matches(&expected, condition));
            found.map(|condition| text(&condition["message"]).to_owned()).ok_or_else(|| object["status"].to_string())
        })
    }

    /// Waits until `Ready` has this reason, and returns its message.
    #[track_caller]
    pub fn wait_reason(&self, reference: &str, reason: &str) -> String {
        self.wait_condition(reference, "Ready", reason)
    }

    /// Waits until the object's latest generation is reconciled.
    #[track_caller]
    pub fn wait_ready(&self, reference: &str) {
        self.wait_reason(reference, "Reconciled");
    }

    /// The object's Events in order, each as `Reason: message`.
    pub fn events(&self, reference: &str) -> Vec<String> {
        let Target { resource, name, .. } = self.target(reference);
        let field_selector = format!(
            "involvedObject.kind={},involvedObject.name={name},involvedObject.namespace={}",
            resource.kind,
            self.target(reference).namespace
        );
        let collection =
            Collection { field_selector, ..Collection::of(resources::built_in("v1", "Event", "events", true)) };
        let mut events = block_on(self.plane.api.list(&collection, usize::MAX)).expect("Events");
        events.sort_by(|one, other| one.version.cmp(&other.version));
        events
            .iter()
            .map(|event| format!("{}: {}", text(&event.field("reason")), text(&event.field("message"))))
            .collect()
    }

    /// The reasons of the object's Events, in order.
    pub fn event_reasons(&self, reference: &str) -> Vec<String> {
        self.events(reference).iter().filter_map(|event| Some(event.split_once(':')?.0.to_owned())).collect()
    }

    /// Waits for an Event with this reason, and gives the latest such.
    #[track_caller]
    pub fn wait_event(&self, reference: &str, reason: &str) -> String {
        eventually(&format!("the Event {reason} on {reference}"), || {
            let events = self.events(reference);
            events
                .iter()
                .rfind(|event| event.starts_with(&format!("{reason}:")))
                .cloned()
                .ok_or_else(|| format!("{events:?}"))
        })
    }

    /// Creates or replaces the ConfigMap `plugin-NAME`.
    pub fn store_module(&self, plugin: &str, module: &[u8]) {
        let metadata = json!({"name": format!("plugin-{plugin}"), "namespace": self.host_namespace});
        self.apply(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "binaryData": {"plugin.wasm": BASE64_STANDARD.encode(module)}}));
    }

    /// All that this world's hosts have asked, as the API server recorded it.
    pub fn requests(&self) -> Vec<Request> {
        let users =
            [&self.name, &self.host_namespace].map(|namespace| format!("\"system:serviceaccount:{namespace}:tenon\""));
        let log = self.audit_text();
        let entries = log
            .lines()
            .filter(|line| users.iter().any(|user| line.contains(user)))
            .filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let request = |entry: Value| Request {
            verb: text(&entry["verb"]).into(),
            resource: [&entry["objectRef"]["resource"], &entry["objectRef"]["subresource"]]
                .map(text)
                .join("/")
                .trim_end_matches('/')
                .into(),
            name: text(&entry["objectRef"]["name"]).into(),
            is_dry_run: text(&entry["requestURI"]).contains("dryRun="),
        };
        entries.map(request).collect()
    }

    /// The host's writes, each as `verb resource name`. Renewals of its lease are left out.
    pub fn writes(&self) -> Vec<String> {
        let is_write = |request: &Request| {
            !["get", "list", "watch"].contains(&request.verb.as_str())
                && !request.is_dry_run
                && request.resource != "leases"
        };
        self.requests()
            .into_iter()
            .filter(is_write)
            .map(|Request { verb, resource, name, .. }| format!("{verb} {resource} {name}"))
            .collect()
    }

    /// Stops the host, and asserts that a new one runs all of the `objects` again and writes nothing.
    /// First wait for the Plugins' `status.objects`, since that is written a moment after the objects settle.
    #[track_caller]
    pub fn assert_restart_writes_nothing(&self, mut host: Host, objects: u64) -> Host {
        host.wait_idle(objects);
        assert!(host.terminate().success());
        let before = self.writes().len();
        let mut restarted = self.start_host();
        restarted.wait_idle(objects);
        crate::eventually_equals(|| restarted.metric("tenon_objects", &[]), objects as f64);
        assert!(restarted.terminate().success());
        assert_eq!(self.writes()[before..], [""; 0], "a restarted host wrote to a settled cluster");
        self.start_host()
    }
}
