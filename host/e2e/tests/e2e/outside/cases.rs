//! What the automatic checks of `tenon test` find in a plugin that sends, and what `render` shows of one.

use tempfile::TempDir;
use tenon_e2e::puppet::{self, secret};
use tenon_e2e::{Ran, Value, json, repository, shell};

use crate::authoring::{puppet_folder, test_case};

fn test(folder: &TempDir, script: Value, endpoints: Value, step: Value) -> Ran {
    let plugin = repository().join("host/e2e/plugins/puppet/plugin.yaml");
    let object = json!({"apiVersion": puppet::API_VERSION, "kind": "Puppet", "metadata": {"name": "a"}, "spec": {"script": script}});
    let case = json!({"name": "c", "plugin": plugin, "given": [repository().join("host/e2e/crds/puppets.yaml"), object], "endpoints": endpoints, "steps": [step]});
    test_case(folder.path(), &case.to_string(), &[])
}

#[test]
fn the_crash_check_loses_the_reply_to_each_send() {
    let folder = puppet_folder();
    let apps = json!({"api": {"collections": {"/apps": {"shownOnce": ["secret"]}}}});
    let test = |script| test(&folder, script, apps.clone(), json!({"outcome": {"Puppet/a": "ready"}}));
    let post = json!(["send", ["api", "POST /apps", {}]]);
    let once = json!(["send", ["api", "POST /apps", {}], {"receipt": {"name": "r"}}]);
    let list = json!(["read", ["api", "GET /apps"], "apps"]);
    test(json!([list, ["if", "$apps/json", [], [post]]])).ok();

    // It remembers in its status that it has sent, and does not look.
    let by_status = json!([["if", "$self/status/note", null, [post]], ["status", {"note": "sent"}]]);
    test(by_status).says(1, &["if the reply to POST /apps of the endpoint api is lost", "the items of api./apps"]);
    test(json!([once])).says(1, &["When a receipt is unknown", "Secret default/r"]);

    // It sends again after an unknown receipt, and does not revoke what the first send made.
    let (receipt, unknown) = (json!(["get", ["v1", "Secret", "r"], "r"]), "dW5rbm93bg==");
    let retry = json!(["delete", ["v1", "Secret", "r"]]);
    let careless = json!([receipt, once, ["if", "$r/data/state", unknown, [retry]]]);
    test(careless).says(1, &["if the reply to POST /apps of the endpoint api is lost", "the items of api./apps"]);

    // It takes over what it finds, although the secret of that is lost.
    let keep = |value: &str| json!(["apply", {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}, "data": {"reply": value}}]);
    let adopt = json!(["if", "$apps/json", [], [retry], [["apply", secret("s", json!({}))]]]);
    let adopting = json!([
        list,
        receipt,
        [
            "if",
            "$r/data/state",
            unknown,
            [adopt],
            [[
                "if",
                "$r",
                null,
                [["if", "$apps/json", [], [once], [["keep", ["v1", "Secret", "s"]]]]],
                [once, keep("$r/data/body")]
            ]]
        ]
    ]);
    test(adopting).says(1, &["is lost", "Secret default/s"]);
}

#[test]
fn a_send_that_a_collection_has_taken_and_that_is_still_planned_fails_the_step() {
    let (script, apps) = (json!([["send", ["api", "POST /apps", {}]]]), json!({"api": {"collections": {"/apps": {}}}}));
    test(&puppet_folder(), script, apps, json!({"sends": ["POST /apps"]})).says(1, &["no read has shown its effect"]);
}

#[test]
fn a_mistake_in_a_cases_endpoints_is_named() {
    let folder = puppet_folder();
    let script = json!([["read", ["api", "GET /a?b"], "reply"]]);
    for (endpoints, words) in [
        (json!({}), "Add \"GET /a\" to the replies"),
        (json!({"other": {}}), "has no endpoint other: use one of [api"),
        (json!({"api": {"reply": {}}}), "unknown field `reply`"),
        (json!({"api": {"replies": {"/a": {}}}}), "a method and a path"),
        (json!({"api": {"replies": {"GET /a": {"code": 200}}}}), "unknown field `code`"),
        (json!({"api": {"collections": {"/a/*": {}}}}), "must be one path"),
        (json!({"api": {"edits": [{"request": "DELETE /a/1"}]}}), "no collection takes the edit"),
    ] {
        test(&folder, script.clone(), endpoints, json!({"sends": []})).says(1, &[words]);
    }
    let send = json!([["send", ["api", "POST /a", {"size": 1}]]]);
    let expected = json!({"sends": [{"request": "POST /a", "json": {"size": 2}}]});
    test(&folder, send, json!({}), expected).says(1, &["the list of sends is not as expected", "size: 1"]);
}

#[test]
fn render_takes_its_replies_from_a_file_of_cases() {
    let folder = TempDir::new().unwrap();
    let example = repository().join("examples/gitea");
    let module = tenon_testkit::Project::build(&example).unwrap();
    let render = |flags: &str| {
        let script = format!(r#"cd "$EXAMPLE"; tenon render --module "$MODULE" -f examples {flags}"#);
        Ran::of(shell(folder.path(), &script).env("EXAMPLE", &example).env("MODULE", &module))
    };
    let words = ["send POST https://git.example.com/api/v1/orgs (gitea)", "username: acme", "with the receipt Secret"];
    render("--replies tests/things.yaml").says(0, &words);
    render("").says(1, &["ReadFailed", "no reply is given"]);
    render("--replies plugin.yaml").says(2, &["has no key endpoints"]);
}
