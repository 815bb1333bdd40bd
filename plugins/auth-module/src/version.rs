//! Which version runs, and what that version can do.

use semver::{Prerelease, Version};
use tenon_sdk::prelude::*;

use crate::kinds::{self, Auth, Stack, Versions};
use crate::warnings;

pub fn resolve(auth: &Auth, stack: &Stack) -> Result<String> {
    let stated = [&auth.spec.version, &stack.spec.version].into_iter().find(|version| !version.is_empty());
    let version = match (stated, stack.spec.versions_from_file.as_str()) {
        (Some(version), _) => version.clone(),
        (None, "") => {
            let advice = "set spec.version on the Auth or the Stack";
            warnings::emit(
                "NoVersion",
                format!("no version is set, so latest runs and is migrated only once: {advice}"),
            );
            "latest".into()
        }
        (None, file) => from_file(file)?,
    };
    let is_tag = version.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
        && version.chars().all(|character| character.is_ascii_alphanumeric() || "_.-@:".contains(character));
    if !is_tag {
        let message = format!("the version {version:?} is not an image's tag: write it as v2.3.0 or v2.3.0@sha256:...");
        return Err(invalid("InvalidVersion", message));
    }
    Ok(version)
}

fn from_file(name: &str) -> Result<String> {
    let unresolved = |cause: &str| waiting("VersionNotFound", format!("Versions {name:?} {cause}"));
    let can_exist = tenon_sdk::names::is_object_name(name);
    let versions = if can_exist { cluster::get::<Versions>(&kinds::VERSIONS.named(name))? } else { None };
    let mut versions =
        versions.ok_or_else(|| unresolved("does not exist: create it, or mend the Stack's spec.versionsFromFile"))?;
    versions.spec.remove("auth").filter(|it| !it.is_empty()).ok_or_else(|| unresolved("has no entry auth: add one"))
}

/// Whether the image has the `migrate` command. What is not semver is taken to be recent.
pub fn has_migrations(version: &str) -> bool {
    let first = Version { pre: Prerelease::new("rc.5").unwrap_or_default(), ..Version::new(2, 0, 0) };
    version.strip_prefix('v').and_then(parse).is_none_or(|version| version.cmp_precedence(&first).is_ge())
}

/// Whether the server reads `$NAME` in its configuration. One that does not would accept that text as the secret,
/// so only a release's tag counts, and Formance's own `latest`. A commit or a mirror's `latest` may be of any age.
pub fn reads_placeholders(repository: &str, version: &str) -> bool {
    if (repository, version) == ("ghcr.io/formancehq/auth", "latest") {
        return true;
    }
    let tag = version.split_once('@').map_or(version, |(tag, _)| tag);
    tag.strip_prefix('v').and_then(parse).is_some_and(|tag| tag.cmp_precedence(&Version::new(2, 1, 0)).is_ge())
}

/// As Go does, which pads `2` and `2.1` with zeros.
fn parse(number: &str) -> Option<Version> {
    let paddings: &[&str] = if number.contains(['-', '+']) { &[""] } else { &["", ".0", ".0.0"] };
    paddings.iter().find_map(|padding| Version::parse(&format!("{number}{padding}")).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn migrations_begin_with_the_fifth_candidate_of_v2() {
        for open in ["latest", "1.0.0", "bd3fe71e", "v2", "v2.0.0-rc.5", "v2.0.0-rc.10", "v1.0.0@sha256:ab", "v01.0.0"]
        {
            assert!(has_migrations(open), "{open}");
        }
        for closed in ["v0.4.4", "v1", "v1.9", "v2.0.0-beta.9", "v2.0.0-rc.4", "v2.0.0-rc.4+build"] {
            assert!(!has_migrations(closed), "{closed}");
        }
    }

    #[test]
    fn placeholders_begin_with_v2_1() {
        for new in ["latest", "v2.1", "v2.1.0", "v2.10.0@sha256:ab", "v3.0.0-rc.1"] {
            assert!(reads_placeholders("ghcr.io/formancehq/auth", new), "{new}");
        }
        for old in ["v2", "v2.0.24", "v2.1.0-rc.1", "2.0.0", "v2.0.0@sha256:ab", "bd3fe71e", "1234567", "latest"] {
            assert!(!reads_placeholders("mirror.test/auth", old), "{old}");
        }
    }
}
