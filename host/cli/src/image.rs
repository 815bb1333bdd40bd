//! Pushes and pulls modules with the user's own registry credentials.

use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::Value;
use tenon_core::json::text;
use tenon_core::message::clip;
use tenon_operator::modules::registry::{Login, Registry};
use tenon_sandbox::{Module, Wasm};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::connection::Connection;

async fn open(connection: &Connection, image: &str) -> Result<Registry> {
    let config = docker_config();
    let mut registry = Registry::open(image, &config, &connection.plain_http)?;
    match helpers_login(&config, registry.address()).await {
        Ok(Some(login)) => registry.log_in_as(login),
        Ok(None) => {}
        // The registry may need no login, or `auths` may have one.
        Err(error) => eprintln!("warning: {error:#}. Check credHelpers and credsStore in Docker's config.json"),
    }
    Ok(registry)
}

/// Returns a reference to `image` by digest, and its module.
pub async fn pull(connection: &Connection, image: &str) -> Result<(String, Wasm)> {
    let pulling = async {
        let (reference, bytes) = open(connection, image).await?.resolve_and_pull(None).await?;
        anyhow::Ok((reference, Wasm::unpack(&bytes)?))
    };
    pulling.await.with_context(|| format!("cannot pull {image}"))
}

/// Pushes the module to `image`, and returns a reference to it by digest.
pub async fn publish(connection: &Connection, image: &str, wasm: Wasm, module: &Module) -> Result<String> {
    let failed = || format!("cannot push {image}");
    let registry = open(connection, image).await.with_context(failed)?;
    // The bar is drawn only if standard error is a terminal.
    let style = ProgressStyle::with_template("{wide_bar} {bytes} of {total_bytes}, {eta} left")?;
    let bar = ProgressBar::new(wasm.bytes.len() as u64).with_style(style).with_finish(ProgressFinish::AndClear);
    registry.push(wasm.bytes, module.interfaces(), |sent| bar.set_position(sent as u64)).await.with_context(failed)
}

/// Reads Docker's config.json, which has the registry credentials. Returns null if there is none.
fn docker_config() -> Value {
    let folder =
        std::env::var_os("DOCKER_CONFIG").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".docker")));
    let text = folder.and_then(|folder| tenon_testkit::case::read_text(&folder.join("config.json")).ok());
    text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
}

/// Asks the credential helper that Docker would ask. Returns `None` if there is none, or if it knows no login.
async fn helpers_login(config: &Value, registry: &str) -> Result<Option<Login>> {
    let server = if registry == "docker.io" { "https://index.docker.io/v1/" } else { registry };
    let helper = text(config["credHelpers"].get(server).unwrap_or(&config["credsStore"]));
    if helper.is_empty() {
        return Ok(None);
    }
    let program = format!("docker-credential-{helper}");
    let started = Command::new(&program).arg("get").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut child = started.with_context(|| format!("cannot run {program}"))?;
    if let Some(mut stdin) = child.stdin.take() {
        // If the helper ends early, its exit status says why.
        let _ = stdin.write_all(server.as_bytes()).await;
    }
    let output = child.wait_with_output().await?;
    let printed = String::from_utf8_lossy(&output.stdout);
    // The helpers' protocol has these words for a server with no login.
    if printed.trim() == "credentials not found in native keychain" {
        return Ok(None);
    }
    ensure!(output.status.success(), "{program} failed ({}): {}", output.status, clip(printed.trim(), 400));
    let answer: Value = serde_json::from_str(&printed).with_context(|| format!("{program} printed no JSON"))?;
    let login = Login { user: text(&answer["Username"]).into(), password: text(&answer["Secret"]).into() };
    Ok((!login.password.is_empty()).then_some(login))
}
