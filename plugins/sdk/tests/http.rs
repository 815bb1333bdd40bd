//! What `tenon_sdk::http` asks of the host, as a unit test shows it.

use tenon_sdk::http::{self, Endpoint, Receipt, Response};
use tenon_sdk::prelude::*;
use tenon_sdk::testing::{Ending, Read, Run, Test};

const API: Endpoint = Endpoint::new("api");

/// Makes the call that its object's name stands for, and puts the result in the status.
struct Caller;

impl Plugin for Caller {
    type Object = Object;
    type Config = NoConfig;

    fn reconcile(object: Object, _: NoConfig) -> Result<Outcome> {
        let request = API.get(http::path(["things", "a b?"])).query("key", "s3cret&");
        let result = match object.name() {
            "json" => json!(request.read_json::<Vec<u8>>()?),
            "pages" => json!(request.read_pages::<u8>()?),
            "cursor" => json!(request.read_pages_by("after", |page: &Value| page["next"].as_str().map(Into::into))?),
            "restart" => {
                json!(request.read_pages_by("key", |page: &Value| page["next"].as_str().map(Into::into))?)
            }
            "typed" => {
                API.patch("/things").header("Content-Type", "application/merge-patch+json").json(&json!({}))?.send();
                Value::Null
            }
            _ => match API.post("/things").json(&json!({"size": 1}))?.send_once(&Kind::SECRET.named("receipt"))? {
                Receipt::Answered(reply) => json!([reply.status, reply.header("Location"), reply.json::<Value>()?]),
                other => json!(format!("{other:?}")),
            },
        };
        plan::set_status(&json!({"result": result}))?;
        Ok(Outcome::ready())
    }
}

const FIRST: &str = "GET /things/a%20b%3F?key=s3cret%26";

fn call(test: Test<Caller>, name: &str) -> Run {
    test.reconcile(json!({"apiVersion": "example.com/v1", "kind": "Call", "metadata": {"name": name}}))
}

#[test]
fn only_a_404_is_absence_and_no_error_quotes_a_query_or_a_body() {
    let read = |status, body| call(Test::new().reply("api", FIRST, status, body), "json");
    let run = read(200, json!([1]));
    assert_eq!(
        (run.reads, &run.status["result"]),
        (vec![Read::Http { endpoint: "api".into(), request: FIRST.into() }], &json!([1]))
    );
    assert_eq!(read(404, json!({})).status, json!({"result": null}));
    for (status, reason) in [(302, "UnexpectedStatus"), (400, "UnexpectedStatus"), (200, "UnreadableReply")] {
        let run = read(status, json!(["s3cret"]));
        assert_eq!((run.outcome, run.reason.as_str()), (Ending::Failed, reason));
        assert!(run.message.starts_with("GET /things/a%20b%3F of the endpoint api") && !run.message.contains("s3cret"));
    }
}

#[test]
#[should_panic(expected = "ends the call as ReadFailed")]
fn a_reply_that_a_plugin_would_never_see_fails_the_test() {
    call(Test::new().reply("api", FIRST, 503, ()), "json");
}

#[test]
fn pages_are_followed_by_their_link_or_their_cursor() {
    let headers = vec![("Link".into(), r#"<https://elsewhere.test/things?page=2>; rel="next""#.into())];
    let linked = Test::new().reply_with("api", FIRST, Response { status: 200, headers, body: "[1, 2]".into() });
    assert_eq!(
        call(linked.reply("api", "GET /things/a%20b%3F?page=2", 200, [3]), "pages").status["result"],
        json!([1, 2, 3])
    );
    let pages = [json!({"next": "x y"}), json!({"next": ""})];
    let test =
        Test::new().reply("api", FIRST, 200, &pages[0]).reply("api", &format!("{FIRST}&after=x%20y"), 200, &pages[1]);
    assert_eq!(call(test, "cursor").status["result"], json!(pages));
    let replaced = "GET /things/a%20b%3F?key=x%20y";
    let test = Test::new().reply("api", FIRST, 200, &pages[0]).reply("api", replaced, 200, &pages[1]);
    assert_eq!(call(test, "restart").status["result"], json!(pages));
}

#[test]
fn a_json_body_keeps_a_content_type_that_was_set_before_it() {
    let expected = [("Content-Type".to_owned(), "application/merge-patch+json".to_owned())];
    assert_eq!(call(Test::new(), "typed").sends()[0].headers, expected);
}

#[test]
fn a_send_with_a_receipt_is_planned_in_every_state_so_that_the_receipt_is_never_pruned() {
    let receipt =
        |state| Secret::manifest("receipt", [("state", state), ("status", "201"), ("location", "/7"), ("body", "{}")]);
    for (state, expected) in [
        (None, json!("Pending")),
        (Some("sending"), json!("Pending")),
        (Some("answered"), json!([201, "/7", {}])),
        (Some("unknown"), json!("Unknown")),
    ] {
        let run = call(state.map_or_else(Test::new, |state| Test::new().given(receipt(state))), "once");
        let sent = run.sends()[0];
        assert_eq!(
            (&*sent.request, sent.json(), &sent.receipt),
            ("POST /things", json!({"size": 1}), &Some(Kind::SECRET.named("receipt")))
        );
        assert_eq!(run.status["result"], expected);
    }
}
