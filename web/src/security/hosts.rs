//! Validation of the `Host` header, which protects against DNS rebinding.

use axum::http::uri::Authority;
use url::Host;

use crate::Error;

/// The normalized host names from `--allow-host`.
pub struct AllowedHosts(Vec<String>);

impl AllowedHosts {
    pub fn new(names: &[String]) -> Result<Self, Error> {
        let mut hosts = Vec::new();
        for name in names {
            match Host::parse(name) {
                Ok(host) if !name.contains('*') => hosts.push(host.to_string()),
                _ => return Err(Error::InvalidHost(name.clone())),
            }
        }
        Ok(Self(hosts))
    }

    /// Returns whether `host_header` is `localhost`, an allowed name or an IP address. Anyone can
    /// point a domain at this machine, but an IP address cannot be rebound.
    pub fn contains(&self, host_header: &str) -> bool {
        let Ok(authority) = host_header.parse::<Authority>() else {
            return false;
        };
        match Host::parse(authority.host()) {
            Ok(Host::Domain(name)) => name == "localhost" || self.0.contains(&name),
            Ok(Host::Ipv4(_) | Host::Ipv6(_)) => true,
            Err(_) => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn accepts_only_ip_addresses_and_allowed_names() {
        let allowed_hosts = AllowedHosts::new(&["Films.Example".into()]).unwrap();
        for host in ["localhost:80", "LOCALHOST", "127.0.0.1:1", "[::1]:1", "films.example:443"] {
            assert!(allowed_hosts.contains(host), "{host}");
        }
        for host in ["other.example", "localhost.example", "127.0.0.1.example", "", "a b"] {
            assert!(!allowed_hosts.contains(host), "{host}");
        }
    }

    #[test]
    fn rejects_invalid_host_names() {
        for name in ["https://films.example", "films.example:80", "*.example", ""] {
            let result = AllowedHosts::new(&[name.into()]);
            assert!(matches!(result, Err(Error::InvalidHost(_))), "{name}");
        }
    }
}
