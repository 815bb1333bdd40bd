//! Host names, and Traefik's rules for them.

use tenon_sdk::names::is_dns_name;

pub const NOT_A_DNS_NAME: &str = "is not a DNS name: use labels of a-z, 0-9 and '-', and punycode for other letters";

/// The form in which a client sends the name, or `None` if it is no DNS name. Only this may go into a rule.
pub fn normalise(text: &str) -> Option<String> {
    let text = text.trim();
    Some(text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase()).filter(|host| is_dns_name(host))
}

/// The message for a host that a database's name and the base domain make, and that is no DNS name.
pub fn too_long(host: &str) -> String {
    format!(
        "{host} is not a DNS name, so it has no route: use a name whose labels have up to 63 characters, and 253 in all"
    )
}

pub fn is_within(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

/// Traefik 3 takes one host in each `HostSNI`, and Traefik 2 understands that too.
pub fn rule<'a>(hosts: impl IntoIterator<Item = &'a str>) -> String {
    hosts.into_iter().map(|host| format!("HostSNI(`{host}`)")).collect::<Vec<_>>().join(" || ")
}

/// The hosts that anyone's rule names, in either version's syntax.
pub fn named_in(rule: &str) -> impl Iterator<Item = String> {
    let arguments = rule.split("HostSNI(").skip(1).filter_map(|rest| rest.split(')').next());
    arguments.flat_map(|list| list.split(',')).filter_map(|quoted| normalise(quoted.trim().trim_matches(['`', '"'])))
}

/// The host of a rule that names one and says nothing else.
pub fn sole_host(rule: &str) -> Option<String> {
    normalise(rule.trim().strip_prefix("HostSNI(`")?.strip_suffix("`)")?)
}
