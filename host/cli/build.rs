//! Builds every plugin in `plugins/` into a component, and writes the tables that embed them and the files of
//! `tenon new`. For a release build it also tells the linker how to order the code.

use std::fmt::Write as _;
use std::io::Write as _;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Error, Result};
use flate2::Compression;
use flate2::write::GzEncoder;

fn main() -> Result<()> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..").canonicalize()?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("scaffold.rs"), scaffold(&root)?)?;
    let plugins: Vec<_> =
        entries(&root.join("plugins"))?.into_iter().filter(|folder| folder.join("plugin.yaml").exists()).collect();
    let sources = plugins
        .iter()
        .cloned()
        .chain([root.join("plugins/sdk")])
        .flat_map(|folder| [folder.join("src"), folder.join("Cargo.toml")]);
    for input in sources.chain(["wit", "crds", "Cargo.toml", "Cargo.lock"].map(|name| root.join(name))) {
        println!("cargo::rerun-if-changed={}", input.display());
    }

    // The outer build's folder, so that `tenon test` finds the work done. Cargo locks it profile by profile.
    let profile = out.ancestors().find(|folder| folder.join(".cargo-lock").exists());
    let target = profile.and_then(Path::parent).unwrap_or(&out);
    order_functions(&root, &out, profile.unwrap_or(&out))?;
    let names: Vec<_> = plugins.iter().filter_map(|folder| folder.file_name()?.to_str()).collect();
    let mut arguments = vec!["--target-dir", target.to_str().context("the target folder's path is not UTF-8")?];
    arguments.extend(names.iter().flat_map(|name| ["--package", name]));
    let components = tenon_builder::rust::cargo_build(&root, &arguments).map_err(Error::msg)?;

    let mut table = String::from("Bundle { plugins: &[\n");
    for (name, folder) in names.iter().zip(&plugins) {
        let component = components.iter().find(|file| file.ends_with(format!("{}.wasm", name.replace('-', "_"))));
        let component = fs::read(component.with_context(|| format!("{name} made no component"))?)?;
        let (packed, manifest) = (out.join(format!("{name}.wasm.gz")), folder.join("plugin.yaml"));
        let mut encoder = GzEncoder::new(fs::File::create(&packed)?, Compression::best());
        encoder.write_all(&component)?;
        encoder.finish()?;
        fs::create_dir_all(target.join("plugins"))?;
        fs::write(target.join(format!("plugins/{name}.wasm")), component)?;
        writeln!(
            table,
            "Bundled {{ name: {name:?}, module: include_bytes!({packed:?}), manifest: include_str!({manifest:?}) }},"
        )?;
    }
    table.push_str("], crds: &[\n");
    // Tenon's own CRD comes from the Rust types.
    for crd in entries(&root.join("crds"))?.iter().filter(|file| !file.ends_with("tenon.dev_plugins.yaml")) {
        writeln!(table, "include_str!({crd:?}),")?;
    }
    Ok(fs::write(out.join("bundle.rs"), table + "] }")?)
}

/// Has the linker put the functions that a host calls side by side. Scattered among the rest, they would keep most of the
/// binary resident. `make link-order` writes their list, and a name that is missing or out of date costs only memory.
fn order_functions(root: &Path, out: &Path, binaries: &Path) -> Result<()> {
    // Not every linker takes such a script. Rust uses its own LLD for this target, unless it is told otherwise.
    let libraries = Command::new(env::var("RUSTC")?).arg("--print=target-libdir").output()?.stdout;
    let is_linked_by_lld = env::var("TARGET")? == "x86_64-unknown-linux-gnu"
        && Path::new(str::from_utf8(&libraries)?.trim()).with_file_name("bin/gcc-ld/ld.lld").exists()
        && env::var_os("RUSTC_LINKER").is_none()
        && env::var("CARGO_ENCODED_RUSTFLAGS")?.is_empty();
    if env::var("PROFILE")? != "release" || !is_linked_by_lld {
        return Ok(());
    }
    let (list, script) = (root.join("host/cli/link-order.txt"), out.join("link-order.ld"));
    println!("cargo::rerun-if-changed={}", list.display());
    let mut sections = String::new();
    for (library, prefix) in fs::read_to_string(list)?.lines().filter_map(|line| line.split_once(' ')) {
        writeln!(sections, "*/{library}-*(.text.{prefix}* .text.unlikely.{prefix}*)")?;
    }
    fs::write(&script, format!("SECTIONS {{ .text.hot : {{\n{sections}}} }} INSERT BEFORE .text;\n"))?;
    // The map is for `make link-order`.
    for flag in [format!("--script={}", script.display()), format!("--Map={}/tenon.map", binaries.display())] {
        println!("cargo::rustc-link-arg-bins=-Xlinker\ncargo::rustc-link-arg-bins={flag}");
    }
    Ok(())
}

/// Makes the table of the files that `tenon new` writes. It names `wit` directly, since the SDK has only a link to it.
fn scaffold(root: &Path) -> Result<String> {
    let parts = [
        ("", "host/cli/templates"),
        ("go-sdk", "sdks/go"),
        ("go-sdk/LICENSE", "LICENSE"),
        ("python-sdk", "sdks/python"),
        ("python-sdk/wit", "wit"),
        ("typescript-sdk", "sdks/typescript"),
        ("typescript-sdk/LICENSE", "LICENSE"),
        ("typescript-sdk/wit/deps", "wit"),
        ("lock/Cargo.lock", "Cargo.lock"),
        ("sdk/Cargo.toml", "plugins/sdk/Cargo.toml"),
        ("sdk/LICENSE", "LICENSE"),
        ("sdk/src", "plugins/sdk/src"),
        ("sdk/wit", "wit"),
    ];
    for (_, path) in parts {
        println!("cargo::rerun-if-changed={}", root.join(path).display());
    }
    let mut pending = Vec::from(parts.map(|(name, path)| (PathBuf::from(name), root.join(path))));
    let mut table = String::from("&[\n");
    while let Some((name, path)) = pending.pop() {
        if path.is_file() {
            writeln!(table, "({name:?}, include_str!({path:?})),")?;
        } else if !path.ends_with("__pycache__") {
            let inside = entries(&path)?.into_iter();
            pending.extend(inside.map(|entry| (name.join(entry.file_name().unwrap_or_default()), entry)));
        }
    }
    Ok(table + "]")
}

fn entries(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}
