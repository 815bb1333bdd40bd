//! Chooses the proxy for an API server, as kubectl does. It does no I/O.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;

/// Names the setting but not its value, which may hold a password.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{0} is not a proxy's URL: write it as http://HOST:PORT, https://HOST:PORT or socks5://HOST:PORT")]
pub struct InvalidProxy(&'static str);

/// `proxy_url` is the kubeconfig's, and always wins. `variable` reads the environment.
pub fn choose(
    server: &Uri,
    proxy_url: Option<&str>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Uri>, InvalidProxy> {
    if let Some(url) = proxy_url.filter(|url| !url.is_empty()) {
        return parse("proxy-url", url).map(Some);
    }
    let either_case =
        |name: &str| [name, &name.to_lowercase()].into_iter().filter_map(&variable).find(|value| !value.is_empty());
    let (name, usual_port) =
        if server.scheme_str() == Some("http") { ("HTTP_PROXY", 80) } else { ("HTTPS_PROXY", 443) };
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase();
    let port = server.port_u16().unwrap_or(usual_port);
    let exemptions = either_case("NO_PROXY").unwrap_or_default().to_lowercase();
    let is_local = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    if is_local || exemptions.split(',').any(|entry| exempts(entry.trim(), &host, port)) {
        return Ok(None);
    }
    either_case(name).map(|url| parse(name, &url)).transpose()
}

fn parse(setting: &'static str, url: &str) -> Result<Uri, InvalidProxy> {
    let url = if url.contains("://") { url.parse() } else { format!("http://{url}").parse() };
    let is_supported = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https" | "socks5" | "socks5h"));
    url.ok().filter(is_supported).ok_or(InvalidProxy(setting))
}

/// Whether one entry of `NO_PROXY` covers the server. An entry that makes no sense covers nothing.
fn exempts(entry: &str, host: &str, port: u16) -> bool {
    if entry == "*" {
        return true;
    }
    let without_port = entry.strip_suffix(&format!(":{port}")).unwrap_or(entry);
    if let Ok(address) = host.parse::<IpAddr>() {
        return entry.parse().is_ok_and(|range: IpNet| range.contains(&address))
            || [entry, without_port.trim_matches(['[', ']'])].iter().any(|text| text.parse() == Ok(address));
    }
    match without_port.strip_prefix("*.").or(without_port.strip_prefix('.')) {
        Some(domain) => host.ends_with(&format!(".{domain}")),
        None => !without_port.is_empty() && (host == without_port || host.ends_with(&format!(".{without_port}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(server: &str, proxy_url: Option<&str>, variables: &[(&str, &str)]) -> Result<String, InvalidProxy> {
        let variable =
            |name: &str| variables.iter().find(|(known, _)| *known == name).map(|(_, value)| (*value).into());
        Ok(choose(&server.parse().unwrap(), proxy_url, variable)?.map(|url| url.to_string()).unwrap_or_default())
    }

    #[test]
    fn no_proxy_is_read_as_kubectl_reads_it() {
        for (server, no_proxy, is_direct) in [
            ("api.corp.test", "", false),
            ("api.corp.test", "*", true),
            ("api.corp.test", "other.test, Corp.Test,", true),
            ("api.corp.test", "orp.test,,what is this", false),
            ("api.corp.test", ".corp.test", true),
            ("api.corp.test", "*.corp.test", true),
            ("corp.test", ".corp.test", false),
            ("api.corp.test", "api.corp.test:443", true),
            ("api.corp.test:6443", "api.corp.test:443", false),
            ("192.0.2.7:6443", "192.0.2.0/24", true),
            ("192.0.2.7:6443", "192.0.2.7:6443", true),
            ("192.0.2.7:6443", "192.0.2.8,2.7", false),
            ("192.0.2.7", "a.test,*", true),
            ("[2001:db8::1]:6443", "2001:db8::/32", true),
            ("[2001:db8::1]:6443", "2001:db8:0::1", true),
            ("[2001:db8::1]:6443", "[2001:db8::1]:6443", true),
            ("localhost:6443", "", true),
            ("127.0.0.1:6443", "", true),
            ("[::1]:6443", "", true),
        ] {
            let proxy =
                chosen(&format!("https://{server}"), None, &[("HTTPS_PROXY", "p.test:1"), ("no_proxy", no_proxy)]);
            assert_eq!(proxy.unwrap(), if is_direct { "" } else { "http://p.test:1/" }, "{server} with {no_proxy}");
        }
    }

    #[test]
    fn the_kubeconfig_wins_and_each_scheme_has_its_own_variable() {
        let variables = [("HTTPS_PROXY", ""), ("https_proxy", "http://s.test"), ("HTTP_PROXY", "http://p.test")];
        assert_eq!(chosen("https://a.test", None, &variables).unwrap(), "http://s.test/");
        assert_eq!(chosen("http://a.test", None, &variables).unwrap(), "http://p.test/");
        let own = chosen("https://localhost", Some("socks5://k.test:1080"), &[("NO_PROXY", "*")]);
        assert_eq!(own.unwrap(), "socks5://k.test:1080/");
        assert_eq!(chosen("https://a.test", Some("ftp://u:secret@k.test"), &[]), Err(InvalidProxy("proxy-url")));
    }
}
