//! Gives a world's host exactly the rights that users would, and asks the API server who may do what.

use serde_json::{Value, json};
use tenon_core::json::{items, text};
use tenon_core::manifest;
use tenon_operator::kube::resources;
use tenon_testkit::case::read_objects;

use crate::{World, block_on, eventually, repository};

/// The API group of Roles and bindings.
pub const RBAC: &str = "rbac.authorization.k8s.io";

/// A Role, RoleBinding or the like, with `content` beside its metadata.
pub fn rbac_object(kind: &str, name: &str, content: Value) -> Value {
    tenon_core::json::merged(
        &json!({"apiVersion": format!("{RBAC}/v1"), "kind": kind, "metadata": {"name": name}}),
        &content,
    )
}

impl World {
    /// Leaves the host only what the plain manifests give it for itself, and none of any plugin's rights.
    pub fn strip_host(&self) {
        let manifests = read_objects(&repository().join("deploy/tenon.yaml")).expect("the manifests");
        let rules_of = |kind: &str, name: &str| {
            let role = manifests.iter().find(|it| it["kind"] == kind && it["metadata"]["name"] == name);
            role.expect("a role of the host's")["rules"].clone()
        };
        let (name, metadata) = (format!("own-{}", self.name), json!({"namespace": self.host_namespace}));
        self.add_namespace(&self.host_namespace);
        self.apply(rbac_object("ClusterRole", &name, json!({"rules": rules_of("ClusterRole", "tenon-host")})));
        self.give_host(rbac_object("Role", &name, json!({"metadata": metadata, "rules": rules_of("Role", "tenon")})));
        self.bind_role(&name);
        self.wait_right(&self.host_account(), json!({"verb": "list", "resource": "secrets"}), false);
        self.wait_right(
            &self.host_account(),
            json!({"verb": "list", "group": "tenon.dev", "resource": "plugins"}),
            true,
        );
    }

    /// The Roles and ClusterRoles that `tenon rbac` prints for this Plugin.
    pub fn roles_for(&self, plugin: &Value, flags: &[&str]) -> Vec<Value> {
        let file = self.file("plugin.json", plugin.to_string());
        let printed = self.tenon(&[&["rbac", file.to_str().expect("a path")], flags].concat()).ok();
        let objects = manifest::objects(&printed).expect("YAML");
        objects.into_iter().filter(|object| object["kind"] != "RoleBinding").collect()
    }

    /// Applies a Role or a ClusterRole, binds it to the world's host, and waits until the API server honours that.
    pub fn give_host(&self, role: Value) {
        let (kind, Value::Object(metadata)) = (text(&role["kind"]), &role["metadata"]) else { panic!("{role}") };
        let namespace = metadata.get("namespace");
        let binding = json!({
            "metadata": {"namespace": namespace},
            "roleRef": {"apiGroup": RBAC, "kind": kind, "name": metadata["name"]},
            "subjects": [{"kind": "ServiceAccount", "namespace": self.name, "name": "tenon"}],
        });
        self.apply(role.clone());
        self.apply(rbac_object(&format!("{kind}Binding"), text(&metadata["name"]), binding));
        for rule in items(&role["rules"]) {
            let [group, resource, name, verb] =
                ["apiGroups", "resources", "resourceNames", "verbs"].map(|it| &rule[it][0]);
            let right =
                json!({"namespace": namespace, "group": group, "resource": resource, "name": name, "verb": verb});
            self.wait_right(&self.host_account(), right, true);
        }
    }

    /// The world's host as the subject of a SubjectAccessReview.
    pub fn host_account(&self) -> Value {
        json!({"user": format!("system:serviceaccount:{}:tenon", self.name)})
    }

    /// Asks the API server whether a subject has a right. Both are written as a SubjectAccessReview has them.
    pub fn may(&self, subject: &Value, right: &Value) -> bool {
        const VERSION: &str = "authorization.k8s.io/v1";
        let reviews = resources::built_in(VERSION, "SubjectAccessReview", "subjectaccessreviews", false);
        let spec = tenon_core::json::merged(subject, &json!({"resourceAttributes": right}));
        let review = json!({"apiVersion": VERSION, "kind": "SubjectAccessReview", "spec": spec});
        block_on(self.plane.api.review(&reviews.target("", "any"), review)).expect("an answer")["status"]["allowed"]
            == true
    }

    /// Waits until a subject has a right, or lacks it.
    #[track_caller]
    pub fn wait_right(&self, subject: &Value, right: Value, expected: bool) {
        eventually(&format!("{subject} to have {right}: {expected}"), || {
            if self.may(subject, &right) == expected { Ok(()) } else { Err(String::new()) }
        });
    }
}
