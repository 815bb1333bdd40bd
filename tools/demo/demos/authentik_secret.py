"""The main job: a Secret that follows its source, and a module that is swapped while the host runs."""

from __future__ import annotations

import base64
import shutil
import subprocess

from demo_kit import REPOSITORY, Demo

OUTPUT = ("secret", "main-authentik-server")
CONFIG_MAP = ("-n", "tenon-system", "configmap", "plugin-authentik-secret")
LAST_LINE = "plan::apply(&secret)?;"


def show(demo: Demo) -> None:
    demo.say("authentik-secret gathers three values into one Secret")
    demo.apply("plugins/authentik-secret/examples/connection.yaml")
    show_value(demo, "token", "first-token")
    demo.kubectl("get", "authentikconnections")

    demo.say("Rotate the token at its source")
    demo.kubectl("patch", "secret", "bootstrap", "-p", '{"stringData":{"api-token":"second-token"}}')
    show_value(demo, "token", "second-token")

    added = 'secret["stringData"] = json!({"greeting": "hello from the new module"});'
    demo.say(f"Build the plugin with one more line, and swap it in by ConfigMap: {added}")
    module = build_with(demo, f"{added}\n{LAST_LINE}")
    demo.kubectl("create", *CONFIG_MAP, f"--from-file=plugin.wasm={module}")
    show_value(demo, "greeting", "hello from the new module")
    show_source(demo, "ConfigMap")

    demo.say("A module that forgets the Secret is tried on the live objects first, and is held")
    demo.tenon("diff", "authentik-secret", module := build_with(demo, "drop(secret);"), status=1)
    demo.tenon("push", "authentik-secret", module, status=1)

    demo.say("One that crashes is refused, and the running module goes on")
    demo.tenon("push", "authentik-secret", build_with(demo, 'assert!(secret.is_null(), "a bug");'), status=1)
    show_value(demo, "token", "second-token")

    demo.say("Deleting the ConfigMap goes back to the bundled module")
    demo.kubectl("delete", *CONFIG_MAP)
    demo.wait("the greeting to go", lambda: "greeting" not in demo.get(*OUTPUT)["data"])
    show_source(demo, "Bundled")


def show_value(demo: Demo, key: str, value: str) -> None:
    demo.wait(f"{key} to be {value}", lambda: base64.b64decode(demo.get(*OUTPUT)["data"][key]).decode() == value)
    demo.kubectl("get", *OUTPUT, "-o", f"go-template={{{{.data.{key} | base64decode}}}}")


def show_source(demo: Demo, source: str) -> None:
    demo.wait(source, lambda: demo.get("plugin", "authentik-secret")["status"]["active"]["source"] == source)
    demo.kubectl("get", "plugin", "authentik-secret")


def build_with(demo: Demo, last_line: str) -> str:
    """Builds a copy of the plugin with this in place of its last line. The checkout is not touched."""
    copy, target = demo.plane.folder / "changed", demo.binary.parents[1]
    shutil.rmtree(copy, ignore_errors=True)
    (copy / "src").mkdir(parents=True)
    source = (REPOSITORY / "plugins/authentik-secret/src/lib.rs").read_text()
    (copy / "src/lib.rs").write_text(source.replace(LAST_LINE, last_line))
    shutil.copy(REPOSITORY / "Cargo.lock", copy)
    workspace = (REPOSITORY / "Cargo.toml").read_text()
    (copy / "Cargo.toml").write_text(f"""
        package = {{ name = "changed", edition = "2024" }}
        lib = {{ crate-type = ["cdylib"] }}
        [dependencies]
        serde = {{ version = "1", features = ["derive"] }}
        tenon-sdk = {{ path = '{REPOSITORY / "plugins/sdk"}', default-features = false }}
        {workspace[workspace.index("[profile.release]") :]}
    """)
    build = ["cargo", "build", "--quiet", "--target=wasm32-wasip2", "--profile=plugin", f"--target-dir={target}"]
    subprocess.run(build, check=True, cwd=copy)
    return str(shutil.copy(target / "wasm32-wasip2/plugin/changed.wasm", demo.plane.folder))
