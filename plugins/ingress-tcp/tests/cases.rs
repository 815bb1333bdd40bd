//! Runs the plugin's YAML test cases against a cluster in memory.

use tenon_sdk::prelude::json;

#[test]
fn cases() {
    tenon_testkit::assert_cases(env!("CARGO_MANIFEST_DIR"));
}

#[tokio::test]
async fn no_text_as_a_domain_or_an_address_crashes_it_or_leaves_its_place_in_a_rule() {
    let pieces =
        ["a", "shop", "Z9", ".", ".", ".test", "-", "`", "`)", " || ", "*", "é", " ", "\n", "/", "::", "1.2.3.4"];
    let mut random = fastrand::Rng::with_seed(1);
    let mut odd = || (0..random.usize(..5)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
    let database = |index| {
        let spec = json!({"extra_domains_rw": [odd(), odd(), odd(), odd()], "ipAllowList": [odd()]});
        json!({"apiVersion": "coredb.io/v1alpha1", "kind": "CoreDB", "metadata": {"name": format!("d{index}")}, "spec": spec})
    };
    let mut project = tenon_testkit::Project::open(env!("CARGO_MANIFEST_DIR").as_ref(), None).await.unwrap();
    project.manifest["spec"]["config"] = json!({"baseDomain": "db.example.test"});
    let plans = json!(project.render((0..300).map(database).collect(), "default").await.unwrap()).to_string();

    assert!(!plans.contains("Trapped"));
    let hosts: Vec<_> = plans.split("HostSNI(`").skip(1).map(|rest| rest.split_once("`)").unwrap()).collect();
    assert!(hosts.len() > 330, "only {} hosts were served", hosts.len());
    for (host, rest) in hosts {
        assert!(host.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-')), "{host}");
        assert!(rest == " || " || rest.starts_with('"'), "{host} is followed by {rest}");
    }
}

/// A trial holds a module whose first run deletes what the module of 0.1.0 keeps.
#[tokio::test]
async fn the_run_that_unlinks_tembos_routes_from_an_open_list_deletes_nothing() {
    let mut project = tenon_testkit::Project::open(env!("CARGO_MANIFEST_DIR").as_ref(), None).await.unwrap();
    project.manifest["spec"]["config"] = json!({"baseDomain": "base.test"});
    let objects = tenon_testkit::case::read_objects(&project.folder.join("tests/given/open.yaml")).unwrap();
    let plans = json!(project.render(objects, "default").await.unwrap()).to_string();

    assert!(plans.contains("db-ro-0") && plans.contains("\"keep\""), "{plans}");
    assert!(!plans.contains("delete"), "{plans}");
}
