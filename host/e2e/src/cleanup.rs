//! Clears a finished test's objects out of the shared cluster. Every host lists whole kinds, so each test would otherwise
//! cost more than the one before.

use serde_json::Value;

use crate::{World, block_on};

/// The kinds that tests make many of. Children come first, which spares the garbage collector the work.
const NUMEROUS: [(&str, &str); 5] = [
    ("/api/v1", "configmaps"),
    ("/api/v1", "secrets"),
    ("/apis/apps/v1", "deployments"),
    ("/apis/test.tenon.dev/v1", "puppets"),
    ("/api/v1", "events"),
];

impl Drop for World {
    fn drop(&mut self) {
        if !self.is_shared || std::thread::panicking() {
            return;
        }
        let Self { name, host_namespace, .. } = &*self;
        // Its Plugins stay, since the removal of an older Plugin makes other tests' hosts run their objects again.
        let mut collections = vec![format!("/api/v1/namespaces/{host_namespace}/configmaps")];
        collections.extend(NUMEROUS.map(|(group, plural)| format!("{group}/namespaces/{name}/{plural}")));
        let client = self.raw_client();
        for collection in collections {
            // A test's own admission policy may refuse this, and what stays behind costs only time.
            let _ = block_on(client.send("DELETE", &collection, "json", &Value::Null));
        }
    }
}
