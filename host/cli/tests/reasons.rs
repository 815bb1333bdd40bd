//! The reasons that the SDKs and the bundled plugins give are documented. `core/decide/notice.rs` tests the host's.

use std::collections::BTreeSet;
use std::fs::read_to_string;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

/// The calls, in any language, whose first argument is a reason.
const CALLS: [&str; 10] = [
    "waiting(",
    "invalid(",
    "failed(",
    "progressing(",
    "ready_because(",
    "warning(",
    "failure(",
    "Waiting(",
    "Invalid(",
    "Failed(",
];

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The reasons that stand as literals in the source under `folder`, outside comments and tests.
fn reasons_in(folder: &Path) -> BTreeSet<String> {
    let files = WalkDir::new(folder)
        .into_iter()
        .flatten()
        .filter(|file| !file.path().to_string_lossy()[folder.as_os_str().len()..].contains("test"));
    let mut code = String::new();
    for source in files.filter_map(|file| read_to_string(file.path()).ok()) {
        let lines = source.lines().map(str::trim).take_while(|line| *line != "#[cfg(test)]");
        code.extend(lines.filter(|line| !line.starts_with("//")));
    }
    let arguments = CALLS.iter().flat_map(|call| code.split(call).skip(1));
    let literals = arguments.filter_map(|rest| Some(rest.strip_prefix('"')?.split_once('"')?.0));
    literals
        .filter(|word| word.starts_with(char::is_uppercase) && word.chars().all(char::is_alphanumeric))
        .map(str::to_owned)
        .collect()
}

#[test]
fn each_reason_of_an_sdk_has_a_row_on_the_troubleshooting_page() {
    let page = read_to_string(repository().join("docs/troubleshooting.md")).unwrap();
    let (_, section) = page.split_once("\n## Reasons from the SDKs").unwrap();
    let mut reasons = reasons_in(&repository().join("plugins/sdk/src"));
    for language in ["go", "python", "typescript"] {
        reasons.extend(reasons_in(&repository().join("sdks").join(language)));
    }
    assert!(reasons.len() > 5);
    reasons.retain(|reason| !section.contains(&format!("\n| `{reason}` |")));
    assert!(reasons.is_empty(), "these have no row: {reasons:?}");
}

#[test]
fn each_reason_of_a_bundled_plugin_is_in_its_readme() {
    let (mut found, mut missing) = (0, Vec::new());
    for folder in std::fs::read_dir(repository().join("plugins")).unwrap().map(|entry| entry.unwrap().path()) {
        if folder.join("plugin.yaml").exists() {
            let (readme, reasons) =
                (read_to_string(folder.join("README.md")).unwrap(), reasons_in(&folder.join("src")));
            found += reasons.len();
            missing.extend(
                reasons.into_iter().filter(|it| !readme.contains(&format!("`{it}`"))).map(|it| (folder.clone(), it)),
            );
        }
    }
    assert!(found > 30 && missing.is_empty(), "of {found}, these are not in their READMEs: {missing:?}");
}
