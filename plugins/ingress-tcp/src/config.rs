//! The Plugin's `spec.config`, and its checks.

use std::num::NonZeroU16;

use serde::Deserialize;
use tenon_sdk::names::is_dns_label;
use tenon_sdk::prelude::*;

use crate::database::Database;
use crate::hosts;
use crate::role::Role;
use crate::traefik::{Backend, Group};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Config {
    base_domain: Option<String>,
    api_group: Group,
    entry_point: Option<String>,
    port: Option<NonZeroU16>,
    service_suffix: Option<String>,
    retired_domains: Vec<String>,
    reserved_domains: Vec<String>,
    read_only_and_pooler: bool,
}

/// A checked [`Config`], with defaults filled in and domains normalised.
pub struct Settings {
    pub base_domain: String,
    pub api_group: Group,
    pub entry_point: String,
    pub port: u16,
    pub service_suffix: String,
    pub retired_domains: Vec<String>,
    pub reserved_domains: Vec<String>,
    pub read_only_and_pooler: bool,
}

impl Settings {
    /// The role's host under the base domain. It may be too long for DNS.
    pub fn host(&self, role: Role, database: &Database) -> String {
        format!("{}.{}", database.subdomain(role), self.base_domain)
    }

    /// Where the role's routes lead.
    pub fn backend<'a>(&'a self, role: Role, database: &'a Database) -> Backend<'a> {
        let suffix = if role == Role::ReadWrite { &self.service_suffix } else { role.suffix() };
        Backend {
            entry_point: &self.entry_point,
            namespace: database.namespace(),
            service: format!("{}{suffix}", database.name()),
            port: self.port,
        }
    }
}

impl Config {
    pub fn check(self) -> Result<Settings> {
        let base_domain = self.base_domain.filter(|domain| !domain.is_empty()).ok_or_else(|| {
            waiting("NoBaseDomain", "set spec.config.baseDomain of the Plugin to a domain such as db.example.com")
        })?;
        let settings = Settings {
            base_domain: domain("baseDomain", &base_domain)?,
            api_group: self.api_group,
            entry_point: self.entry_point.unwrap_or_else(|| "postgresql".into()),
            port: self.port.map_or(5432, NonZeroU16::get),
            service_suffix: self.service_suffix.unwrap_or_else(|| "-rw".into()),
            retired_domains: domains("retiredDomains", &self.retired_domains)?,
            reserved_domains: domains("reservedDomains", &self.reserved_domains)?,
            read_only_and_pooler: self.read_only_and_pooler,
        };
        if settings.retired_domains.contains(&settings.base_domain) {
            return Err(bad("retiredDomains", "it holds baseDomain, so take that out or set another baseDomain"));
        }
        if settings.entry_point.trim().is_empty() {
            return Err(bad("entryPoint", "it is empty, so name an entry point of Traefik's static configuration"));
        }
        if !is_dns_label(&format!("a{}", settings.service_suffix)) {
            return Err(bad("serviceSuffix", "it cannot end a Service's name, so use a-z, 0-9 and '-', as in -rw"));
        }
        Ok(settings)
    }
}

fn domains(setting: &str, texts: &[String]) -> Result<Vec<String>> {
    texts.iter().map(|text| domain(setting, text)).collect()
}

fn domain(setting: &str, text: &str) -> Result<String> {
    hosts::normalise(text).ok_or_else(|| bad(setting, &format!("{text:?} {}", hosts::NOT_A_DNS_NAME)))
}

fn bad(setting: &str, problem: &str) -> tenon_sdk::Error {
    invalid("InvalidConfig", format!("mend the Plugin's spec.config: {setting}: {problem}"))
}
