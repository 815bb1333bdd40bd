//! The server's `config.yaml`, which lists the clients.

use base64::prelude::{BASE64_STANDARD, Engine};
use tenon_sdk::hash;
use tenon_sdk::prelude::*;
use tenon_sdk::workload::Rollout;

use crate::clients::Client;
use crate::environment::Environment;
use crate::kinds::Auth;
use crate::naming;
use crate::secrets::SecretValue;
use crate::site::{self, Site};

const FILE: &str = "config.yaml";

pub struct Configuration<'a> {
    clients: &'a [Client<'a>],
    /// If not, the file holds the secrets themselves, and so is a Secret.
    has_placeholders: bool,
    /// The version could have them, but pods that mount the ConfigMap without their values may still run.
    is_held_back: bool,
}

impl<'a> Configuration<'a> {
    pub fn new(clients: &'a [Client<'a>], reads_placeholders: bool, live: Option<&Rollout>) -> Self {
        let is_held_back = reads_placeholders && live.is_some_and(may_have_unguarded_pods);
        Self { clients, has_placeholders: reads_placeholders && !is_held_back, is_held_back }
    }

    pub fn plan(&self, site: &Site) -> Result<()> {
        plan::apply(&if self.has_placeholders {
            let data = json!({FILE: self.public_file()});
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": site.metadata(naming::CONFIGURATION), "data": data})
        } else {
            site.secret(naming::CONFIGURATION, [(FILE, render(self.clients, |_, secret| secret.text.clone()))])
        })
    }

    /// Formance's operator left the secrets in a ConfigMap.
    pub fn retire_unused(&self, site: &Site, auth: &Auth) -> Result<()> {
        let config_map = site.object(&Kind::CONFIG_MAP, naming::CONFIGURATION);
        if self.is_held_back {
            plan::keep(&config_map);
        } else if !self.has_placeholders {
            site::retire(&config_map, auth)?;
        }
        Ok(())
    }

    pub fn volume(&self) -> Value {
        if self.has_placeholders {
            json!({"name": "config", "configMap": {"name": naming::CONFIGURATION}})
        } else {
            json!({"name": "config", "secret": {"secretName": naming::CONFIGURATION}})
        }
    }

    pub fn add_secrets_to(&self, environment: &mut Environment) {
        for client in self.clients {
            match &client.secret {
                Some(secret) if self.has_placeholders => environment.secret_for_all_pods(&client.variable(), secret),
                Some(secret) => environment.depend_on(secret),
                None => {}
            }
        }
    }

    /// Formance's `config-hash`: of the ConfigMap's data as Go encodes it. It never covers a secret.
    pub fn hash(&self) -> String {
        let mut encoded = format!("{}\n", json!({FILE: self.public_file()}));
        for (character, escape) in [('<', "\\u003c"), ('>', "\\u003e"), ('&', "\\u0026")] {
            encoded = encoded.replace(character, escape);
        }
        BASE64_STANDARD.encode(hash::sha256(encoded))
    }

    fn public_file(&self) -> String {
        render(self.clients, |client, _| format!("${}", client.variable()))
    }
}

/// Whether a pod may run that mounts the ConfigMap and lacks the `envFrom`, as those of Formance's operator do.
/// The template that replaces theirs mounts the Secret, and they are gone once it is rolled out.
fn may_have_unguarded_pods(live: &Rollout) -> bool {
    fn items(list: &Value) -> impl Iterator<Item = &Value> {
        list.as_array().into_iter().flatten()
    }
    let pod = &live.template()["spec"];
    let mut sources = items(&pod["containers"]).flat_map(|container| items(&container["envFrom"]));
    let is_guarded = sources.any(|source| source["secretRef"]["name"] == naming::ENVIRONMENT_SECRET);
    let mounts_secret = items(&pod["volumes"]).any(|volume| volume["secret"]["secretName"] == naming::CONFIGURATION);
    !is_guarded || (mounts_secret && live.pending().is_some())
}

fn render(clients: &[Client], show: impl Fn(&Client, &SecretValue) -> String) -> String {
    let mut file = String::from(if clients.is_empty() { "clients: []\n" } else { "clients:\n" });
    for client in clients {
        let spec = &client.object.spec;
        let secret = client.secret.as_ref().map(|secret| show(client, secret));
        file += &format!("    - id: {}\n      public: {}\n", scalar(&spec.id), spec.public);
        if !spec.description.is_empty() {
            file += &format!("      description: {}\n", scalar(&spec.description));
        }
        file += &sequence("redirectUris", &spec.redirect_uris);
        file += &sequence("postLogoutRedirectUris", &spec.post_logout_redirect_uris);
        file += &sequence("scopes", &spec.scopes);
        file += &format!("      secret: {}\n", scalar(secret.as_deref().unwrap_or_default()));
        file += &sequence("secrets", secret.as_slice());
    }
    file
}

fn sequence(key: &str, items: &[String]) -> String {
    let head = format!("      {key}:{}\n", if items.is_empty() { " []" } else { "" });
    items.iter().fold(head, |lines, item| lines + "        - " + &scalar(item) + "\n")
}

/// Bare only where every version of YAML reads it as this string.
fn scalar(text: &str) -> String {
    const KEYWORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let is_bare = text.starts_with(|first: char| first.is_ascii_alphabetic() || first == '$')
        && text.chars().all(|character| character.is_ascii_alphanumeric() || "$_-./:".contains(character))
        && !text.ends_with(':')
        && !KEYWORDS.contains(&text.to_ascii_lowercase().as_str());
    if is_bare {
        return text.into();
    }
    let escape = |character: char| match character {
        '"' | '\\' => format!("\\{character}"),
        '\0'..='\u{1f}' | '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
            format!("\\u{:04x}", u32::from(character))
        }
        _ => character.into(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_of_no_clients_is_formances() {
        assert_eq!(Configuration::new(&[], true, None).hash(), "g0scR0cDEjHJouU6ViOA4FC3b2qZLUfHPlHg66kipeQ=");
    }

    #[test]
    fn any_text_comes_back_from_a_yaml_parser() {
        for text in
            ["", "No", "null", "1e3", "a: b", "a:", "a #b", "*a", "\"\\", "a\n- b", "\u{85}\u{2028}é🔑", "$A", "h://a"]
        {
            let file = format!("text: {}\n", scalar(text));
            assert_eq!(serde_saphyr::from_str::<Value>(&file).unwrap()["text"], text, "{file}");
        }
    }
}
