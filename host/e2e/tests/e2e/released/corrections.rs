//! The only ways in which today's code may change the objects that release 0.1.0 left in a cluster.

/// Stands in place of a field's path for an object that was not there before.
pub const CREATED: &str = "(created)";
/// Stands in place of a field's path for an object that is gone.
pub const DELETED: &str = "(deleted)";

struct Correction {
    /// The start of `Kind/namespace/name`. An empty text stands for every object.
    objects: &'static str,
    /// A path with no list indices. It also covers the fields below it.
    path: &'static str,
    why: &'static str,
}

/// Add an entry only for a fault of release 0.1.0 that cannot be mended without it.
const CORRECTIONS: &[Correction] = &[
    Correction {
        objects: "",
        path: "metadata.annotations.tenon.dev/kind",
        why: "a child names its own kind, so that a copy of its labels and annotations on another kind is no child",
    },
    Correction {
        objects: "",
        path: "metadata.annotations.tenon.dev/fields",
        why: "a child lists its planned fields, so that a dropped one is removed even after a restore",
    },
    Correction {
        objects: "",
        path: "metadata.ownerReferences.blockOwnerDeletion",
        why: "a parent that is deleted in the foreground waits for its children",
    },
    Correction {
        objects: "Secret/shop/auth-client-",
        path: CREATED,
        why: "an AuthClient gets the Secret that Formance's operator gives it, once the Plugin reconciles clients",
    },
    Correction {
        objects: "MiddlewareTCP/team",
        path: CREATED,
        why: "an allow list gets a name that Traefik cannot confuse with another database's",
    },
    Correction {
        objects: "IngressRouteTCP/team",
        path: "spec.routes.middlewares",
        why: "a route moves to the allow list with the new name",
    },
    Correction {
        objects: "MiddlewareTCP/team",
        path: "metadata.annotations.ingress.tenon.dev/unused-since",
        why: "the allow list with the old name stays until Traefik has seen the routes move",
    },
    Correction {
        objects: "MiddlewareTCP/team",
        path: DELETED,
        why: "the allow list with the old name goes once no route uses it",
    },
];

/// Says why this change is allowed, if it is.
pub fn reason_for(object: &str, path: &str) -> Option<&'static str> {
    // The parts between brackets are list indices.
    let path: String = path.split(['[', ']']).step_by(2).collect();
    let covers = |correction: &&Correction| {
        let is_within = path == correction.path || path.starts_with(&format!("{}.", correction.path));
        is_within && object.starts_with(correction.objects)
    };
    CORRECTIONS.iter().find(covers).map(|correction| correction.why)
}
