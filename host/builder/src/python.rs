//! Builds a Python plugin into a component, with the `componentize-py` that its requirements.txt names.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::product::{digest, digest_of_file, lock_target, refresh};
use crate::tool::run;

/// The entries of a plugin's folder that do not go into its component.
const NOT_SOURCE: [&str; 7] = ["README.md", "crds", "examples", "plugin.yaml", "pytest.ini", "target", "tests"];

/// Builds the plugin only if a source has changed, and returns the component's path. No two builds give the same bytes,
/// so a needless one would make a new revision.
pub(crate) fn build(folder: &Path) -> Result<PathBuf> {
    let folder = folder.canonicalize()?;
    let requirements = fs::read_to_string(folder.join("requirements.txt"))
        .with_context(|| format!("{} needs a requirements.txt that lists componentize-py", folder.display()))?;
    let (target, _lock) = lock_target(&folder)?;

    let (venv, component) = (target.join("venv"), target.join("plugin.wasm"));
    let sources = digest_of(&folder, &NOT_SOURCE)?;
    refresh(&component, &sources, || {
        // A virtual environment does not survive a move.
        refresh(&venv, &format!("{}\n{requirements}", venv.display()), || install(&folder, &venv))?;
        eprintln!("Building {}", component.display());
        let mut command = Command::new(venv.join("bin/componentize-py"));
        command.args(["--quiet", "--wit-path=wit", "--world=plugin", "componentize", "app", "--output"]);
        run(command.arg(&component).env("VIRTUAL_ENV", &venv).current_dir(&folder))
            .with_context(|| format!("the plugin in {} does not build", folder.display()))
    })?;
    Ok(component)
}

/// Makes a fresh virtual environment with the plugin's requirements.
fn install(folder: &Path, venv: &Path) -> Result<()> {
    eprintln!("Installing requirements.txt into {}", venv.display());
    run(Command::new("python3").args(["-m", "venv", "--clear"]).arg(venv))
        .context("cannot make a virtual environment: install Python 3 with venv, or pass --module FILE")?;
    let mut pip = Command::new(venv.join("bin/python"));
    pip.args(["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--requirement=requirements.txt"]);
    run(pip.current_dir(folder)).context("cannot install requirements.txt")?;
    ensure!(venv.join("bin/componentize-py").exists(), "requirements.txt does not list componentize-py: add it");
    Ok(())
}

/// Hashes the names and contents of everything in a folder, apart from hidden files, caches and virtual environments.
fn digest_of(folder: &Path, left_out: &[&str]) -> Result<String> {
    let mut lines = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with('.') || name == "__pycache__" || left_out.contains(&&*name) {
            continue;
        }
        if path.is_file() {
            lines.push(format!("{name} {}", digest_of_file(&path)?));
        } else if path.is_dir() && !path.join("pyvenv.cfg").exists() {
            lines.push(format!("{name}/ {}", digest_of(&path, &[])?));
        }
    }
    lines.sort();
    Ok(digest(lines.join("\n").as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_change_to_a_source_file_changes_the_digest() {
        let folder = tempfile::tempdir().unwrap();
        let digest_after_writing = |name: &str| {
            let file = folder.path().join(name);
            fs::create_dir_all(file.parent().unwrap()).and_then(|()| fs::write(file, name)).unwrap();
            digest_of(folder.path(), &NOT_SOURCE).unwrap()
        };
        let first = digest_after_writing("app.py");
        for name in ["tests/case.yaml", ".hidden", "__pycache__/app.pyc", "env/pyvenv.cfg"] {
            assert_eq!(digest_after_writing(name), first, "{name}");
        }
        assert_ne!(digest_after_writing("helpers/tests/data.py"), first);
    }
}
