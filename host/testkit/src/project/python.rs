//! Builds a Python plugin into a component, with the `componentize-py` that its requirements.txt names.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use tenon_core::hash;

/// What is in a plugin's folder and has no part in its component.
const NOT_SOURCE: [&str; 6] = ["README.md", "crds", "examples", "plugin.yaml", "target", "tests"];

pub fn is_plugin(folder: &Path) -> bool {
    folder.join("app.py").exists()
}

/// No two builds give the same bytes, and so each is a new revision. Hence it builds only if a source has changed.
pub fn build(folder: &Path) -> Result<PathBuf> {
    let folder = folder.canonicalize()?;
    let target = folder.join("target");
    let requirements = fs::read_to_string(folder.join("requirements.txt"))
        .with_context(|| format!("{} needs a requirements.txt that lists componentize-py", folder.display()))?;
    let lock = fs::create_dir_all(&target).and_then(|()| fs::File::create(target.join("python.lock")));
    let lock = lock.with_context(|| format!("cannot write in {}", target.display()))?;
    lock.lock()?;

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

/// Calls `make`, unless `product` is there and was made from these very `inputs`.
fn refresh(product: &Path, inputs: &str, make: impl FnOnce() -> Result<()>) -> Result<()> {
    let note = product.with_extension("inputs");
    if product.exists() && fs::read_to_string(&note).is_ok_and(|noted| noted == inputs) {
        return Ok(());
    }
    fs::write(&note, "")?;
    make()?;
    Ok(fs::write(note, inputs)?)
}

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

/// Standard output is kept for the report.
fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command.stdin(Stdio::null()).stdout(std::io::stderr()).status();
    ensure!(status.with_context(|| format!("cannot run {program}"))?.success(), "see the errors above");
    Ok(())
}

/// Of the names and contents of all that is in a folder, apart from hidden files, caches and virtual environments.
fn digest_of(folder: &Path, left_out: &[&str]) -> Result<String> {
    let mut lines = Vec::new();
    for entry in fs::read_dir(folder).with_context(|| format!("cannot read {}", folder.display()))? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with('.') || name == "__pycache__" || left_out.contains(&&*name) {
            continue;
        }
        if path.is_file() {
            let content = fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
            lines.push(format!("{name} {}", hash::digest(&content)));
        } else if path.is_dir() && !path.join("pyvenv.cfg").exists() {
            lines.push(format!("{name}/ {}", digest_of(&path, &[])?));
        }
    }
    lines.sort();
    Ok(hash::digest(lines.join("\n").as_bytes()))
}
