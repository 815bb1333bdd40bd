//! Where `tenon new` takes the SDK from, and what it refuses. The tutorial and `languages` run what it writes.

use std::path::Path;

use tempfile::TempDir;
use tenon_core::json::{items, text};
use tenon_e2e::{Ran, Value, repository, shell};

fn run(folder: &Path, script: &str) -> Ran {
    Ran::of(shell(folder, script).env("CHECKOUT", repository()))
}

/// The folder or the git source of the plugin's SDK, as cargo reads it.
fn sdk_of(plugin: &Path) -> String {
    let metadata: Value = run(plugin, "cargo metadata --no-deps --offline --format-version=1").ok().parse().unwrap();
    let manifest = plugin.join("Cargo.toml").canonicalize().unwrap();
    let packages = items(&metadata["packages"]);
    let package = packages.iter().find(|package| Path::new(text(&package["manifest_path"])) == manifest).unwrap();
    let sdk = items(&package["dependencies"]).iter().find(|used| used["name"] == "tenon-sdk").unwrap();
    text(sdk.get("path").unwrap_or(&sdk["source"])).to_owned()
}

fn full(path: &Path) -> String {
    path.canonicalize().unwrap().display().to_string()
}

#[test]
fn the_sdk_is_a_copy_of_the_binarys_unless_another_is_named() {
    let folder = TempDir::new().unwrap();
    let (here, checkouts) = (folder.path(), full(&repository().join("plugins/sdk")));
    for (name, flag, expected) in [
        ("a", r#""$CHECKOUT""#, checkouts.as_str()),
        ("b", r#""$CHECKOUT/plugins/sdk""#, &checkouts),
        ("c", "https://git.example.test/tenon#v1", "git+https://git.example.test/tenon?rev=v1"),
        ("d", "git@git.example.test:me/tenon.git", "git+ssh://git@git.example.test/me/tenon.git"),
    ] {
        run(here, &format!("tenon new {name} --sdk {flag}; test ! -e {name}/tenon-sdk")).ok();
        assert_eq!(sdk_of(&here.join(name)), expected);
    }
    run(here, r#"tenon new own; for part in src wit; do diff -r {own/tenon-sdk,"$CHECKOUT"/plugins/sdk}/$part; done"#)
        .ok();
    assert_eq!(sdk_of(&here.join("own")), full(&here.join("own/tenon-sdk")));
}

#[test]
fn it_joins_a_workspace_that_would_have_it_and_stands_apart_from_one_that_would_not() {
    let folder = TempDir::new().unwrap();
    let here = folder.path();
    std::fs::write(here.join("Cargo.toml"), "[workspace]\nresolver = \"3\"\nmembers = [\"plugins/*\"]\n").unwrap();
    run(here, "tenon new plugins/one; tenon new plugins/two")
        .says(0, &["tenon push two ../../target/wasm32-wasip2/plugin/two.wasm"]);
    run(here, "tenon new apart").says(0, &["tenon push apart target/wasm32-wasip2/plugin/apart.wasm"]);
    assert_eq!(sdk_of(&here.join("plugins/two")), full(&here.join("plugins/one/tenon-sdk")));
    assert_eq!(sdk_of(&here.join("apart")), full(&here.join("apart/tenon-sdk")));
}

#[test]
fn the_name_comes_from_the_folder_which_may_be_an_empty_repository() {
    let folder = TempDir::new().unwrap();
    run(folder.path(), "tenon new 'a b/My_Plugin'")
        .says(0, &["cd 'a b/My_Plugin'", "push my-plugin", "my_plugin.wasm"]);
    run(folder.path(), "mkdir -p no/.git; cd no; tenon new .; tenon rbac plugin.yaml").says(0, &["tenon-plugin-no"]);
}

#[test]
fn bad_input_is_refused_before_anything_is_written() {
    let folder = TempDir::new().unwrap();
    run(folder.path(), "mkdir used; echo mine > used/plugin.yaml").ok();
    for (arguments, words) in [
        ("used", "is not empty"),
        ("used/plugin.yaml", "is a file"),
        ("used/plugin.yaml/below", "cannot make the folder"),
        ("2fast", "pass --name"),
        ("fine --name Not_A_Label", "pass --name"),
        ("ingress-tcp", "a part of Tenon"),
        ("fine --sdk used", "holds no tenon-sdk"),
        ("fine --sdk used --lang python", "leave it out"),
    ] {
        run(folder.path(), &format!("tenon new {arguments}")).says(2, &[words]);
    }
    assert_eq!(run(folder.path(), "find . -mindepth 1; cat used/*").ok(), "./used\n./used/plugin.yaml\nmine\n");
}

#[test]
fn sdk_update_replaces_only_the_sdks_files_and_keeps_a_copy_of_each() {
    let folder = TempDir::new().unwrap();
    let run = |script: &str| run(folder.path(), script);
    for (language, replaced, added, own) in [
        ("rust", "tenon-sdk/wit/operator.wit", "tenon-sdk/src/http", "src/lib.rs Cargo.toml tenon-sdk/src/mine.rs"),
        ("go", "tenon-sdk/tenon/plan.go", "tenon-sdk/kube", "main.go go.mod main_test.go"),
        ("typescript", "tenon-sdk/src/plan.ts", "tenon-sdk/wit", "src/index.ts package.json tsconfig.json"),
        ("python", "tenon.py", "tenon_http.py tests/wit_world", "app.py pytest.ini requirements.txt tests/test_app.py"),
    ] {
        run(&format!(
            "rm -rf p fresh; tenon new p --lang {language}; cd p; for file in {own} plugin.yaml; do echo '# mine' >> $file; done
            cp -r . ../fresh; echo old > {replaced}; rm -r {added}"
        ))
        .ok();
        run("tenon sdk update p").says(0, &[&format!("Replaced p/{replaced}"), "Added p/"]);
        run("diff -r --exclude target p fresh; grep -rx old p/target/sdk-before-*").ok();
        run(&format!(r"cd p; sed -i 's/$/\r/' {replaced}; tenon sdk update")).says(0, &["is up to date"]);
    }
    run("mv p/wit shared; ln -s ../shared p/wit; echo old > shared/operator.wit; tenon sdk update p")
        .says(2, &["is a link"]);
    run(r#"tenon new theirs --sdk "$CHECKOUT"; tenon sdk update theirs"#).says(2, &["has no copy of the SDK"]);
    run("tenon sdk update").says(2, &["name a plugin's folder"]);
}
