//! The scripted test plugin of `plugins/puppet`, set up in a shared [`World`].

use std::sync::LazyLock;

use serde_json::{Value, json};
use tenon_core::json::merged;
use tenon_testkit::Project;

use crate::{Host, World, repository};

/// The API version of the kinds that the puppet reconciles.
pub const API_VERSION: &str = "test.tenon.dev/v1";

/// A module in which the script's `$version` is this number.
pub fn module(version: u32) -> Vec<u8> {
    static BUILT: LazyLock<Vec<u8>> = LazyLock::new(|| {
        let built = Project::build(&repository().join("host/e2e/plugins/puppet")).expect("the puppet builds");
        std::fs::read(built).expect("the puppet's module")
    });
    let (mut module, prefix) = (BUILT.clone(), b"puppet-version-");
    let digits =
        module.windows(prefix.len()).position(|window| window == prefix).expect("the version's prefix") + prefix.len();
    module[digits..digits + 4].copy_from_slice(format!("{version:04}").as_bytes());
    module
}

/// That version, with a custom section of noise that keeps it a little over `mebibytes` after compression.
pub fn large(version: u32, mebibytes: usize) -> Vec<u8> {
    let size = mebibytes << 20;
    let noise = std::iter::repeat_with(rand::random::<[u8; 32]>).flatten();
    let header = [0, 0x80, 0x80, (size >> 14) as u8 | 0x80, (size >> 21) as u8, 1, b'n'];
    module(version).into_iter().chain(header).chain(noise.take(size - 2)).collect()
}

/// A grant to write one kind.
pub fn write(group: &str, kind: &str) -> Value {
    json!({"apiGroup": group, "kind": kind, "access": "write"})
}

/// A ConfigMap with this `data`.
pub fn config_map(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": data})
}

/// A Secret with this `stringData`.
pub fn secret(name: &str, data: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data})
}

/// A Deployment that selects the label `app`. `container` is merged into its one container.
pub fn deployment(name: &str, app: &str, container: Value) -> Value {
    let template = json!({"metadata": {"labels": {"app": app}}, "spec": {"containers": [merged(&json!({"name": "main", "image": "a"}), &container)]}});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": {"selector": {"matchLabels": {"app": app}}, "template": template}})
}

/// Merges `metadata` into the object's own.
pub fn with_metadata(object: Value, metadata: Value) -> Value {
    merged(&object, &json!({"metadata": metadata}))
}

/// A line of a script that applies a ConfigMap with no data.
pub fn child(name: &str) -> Value {
    json!(["apply", config_map(name, json!({}))])
}

impl World {
    /// The reference to the Plugin that [`Self::add_puppet_plugin`] makes when it is given the world's name.
    pub fn plugin(&self) -> String {
        format!("Plugin/{}", self.name)
    }

    /// A rule that selects this world's objects of a kind.
    pub fn reconciles(&self, kind: &str) -> Value {
        json!({"apiVersion": API_VERSION, "kind": kind, "status": true, "labelSelector": format!("world={}", self.name)})
    }

    /// A Plugin object with no module. It reconciles this world's Puppets and may write ConfigMaps, unless `spec` says
    /// otherwise.
    pub fn plugin_manifest(&self, name: &str, spec: Value) -> Value {
        let spec =
            merged(&json!({"reconciles": [self.reconciles("Puppet")], "grants": [write("", "ConfigMap")]}), &spec);
        json!({"apiVersion": "tenon.dev/v1", "kind": "Plugin", "metadata": {"name": name, "labels": {"tenon.dev/shard": self.name}}, "spec": spec})
    }

    /// Stores the puppet's module, and creates a Plugin for it.
    pub fn add_puppet_plugin(&self, name: &str, spec: Value) {
        self.store_module(name, &module(0));
        self.apply(self.plugin_manifest(name, spec));
    }

    /// Adds the puppet under the world's name, and starts a host.
    pub fn run_puppet(&self, spec: Value) -> Host {
        self.add_puppet_plugin(&self.name, spec);
        self.start_host()
    }

    /// Creates or changes an object such as `Puppet/a`.
    pub fn puppet_with(&self, reference: &str, spec: Value) -> Value {
        let target = self.target(reference);
        let metadata = json!({"name": target.name, "namespace": target.resource.namespaced.then_some(&target.namespace), "labels": {"world": self.name}});
        self.apply(merged(&json!({}), &json!({"apiVersion": target.resource.api_version, "kind": target.resource.kind, "metadata": metadata, "spec": spec})))
    }

    /// Creates the Puppet, or gives it a new script.
    pub fn puppet(&self, name: &str, script: Value) -> Value {
        self.puppet_with(&format!("Puppet/{name}"), json!({"script": script}))
    }

    /// As [`Self::puppet`], and waits for this reason. Gives the message.
    #[track_caller]
    pub fn play(&self, name: &str, script: Value, reason: &str) -> String {
        self.puppet(name, script);
        self.wait_reason(&format!("Puppet/{name}"), reason)
    }

    /// Leaves the host what it needs for itself, which includes ConfigMaps, and these resources of each group.
    pub fn limit_host_to(&self, resources: &[(&str, &[&str])]) {
        let own: [(&str, &[&str]); 5] = [
            ("", &["configmaps"]),
            ("apiextensions.k8s.io", &["customresourcedefinitions"]),
            ("coordination.k8s.io", &["leases"]),
            ("events.k8s.io", &["events"]),
            ("tenon.dev", &["plugins", "plugins/status"]),
        ];
        let rule = |(group, resources): &(&str, &[&str])| json!({"apiGroups": [group], "resources": resources, "verbs": ["*"]});
        let (name, rules) = (format!("limited-{}", self.name), Vec::from_iter(own.iter().chain(resources).map(rule)));
        self.apply(json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": name}, "rules": rules}));
        self.bind_role(&name);
    }

    /// The names of the world's ConfigMaps.
    pub fn config_maps(&self) -> Vec<String> {
        self.list("ConfigMap", &self.name)
            .iter()
            .map(|object| tenon_core::json::text(&object["metadata"]["name"]).to_owned())
            .collect()
    }

    /// Waits until the Plugin's status counts these objects, and returns the Plugin.
    #[track_caller]
    pub fn wait_tally(&self, total: u64, ready: u64) -> Value {
        self.wait(&self.plugin(), json!({"status": {"objects": {"total": total, "ready": ready}}}))
    }
}
