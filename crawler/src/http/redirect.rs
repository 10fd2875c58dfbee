//! Redirect validation, which prevents server-side request forgery (SSRF) into private networks.

use std::{
    collections::HashMap,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::{Arc, Mutex, MutexGuard},
};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::{Host, Url};

/// RFC 9309, 2.3.1.2 recommends following at least this many for robots.txt.
const MAX_REDIRECTS: u32 = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum AddressScope {
    Public,
    Private,
    Loopback,
    /// Link-local, multicast and reserved addresses.
    Reserved,
}

impl AddressScope {
    fn from_address(address: IpAddr) -> Self {
        match address.to_canonical() {
            IpAddr::V4(v4) => match v4.octets() {
                [127, ..] => Self::Loopback,
                [10, ..] | [172, 16..32, ..] | [192, 168, ..] | [100, 64..128, ..] => Self::Private,
                [0 | 224.., ..] | [169, 254, ..] | [192, 0, 0, _] | [198, 18..20, ..] => {
                    Self::Reserved
                }
                _ => Self::Public,
            },
            IpAddr::V6(v6) => match v6.segments() {
                _ if v6.is_loopback() => Self::Loopback,
                _ if v6.is_unique_local() => Self::Private,
                // NAT64 and 6to4 addresses embed an IPv4 address.
                [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                    let v4 = Ipv4Addr::from(u32::from(high) << 16 | u32::from(low));
                    Self::from_address(v4.into())
                }
                [0x2000..0x4000, ..] => Self::Public,
                _ => Self::Reserved,
            },
        }
    }

    /// Any host may redirect to a public address, and a mirror may redirect within its own scope.
    fn allows_redirect_to(self, address: IpAddr) -> bool {
        let target_scope = Self::from_address(address);
        target_scope == Self::Public || (target_scope == self && self != Self::Reserved)
    }
}

/// Validates redirects. It is also the client's DNS resolver, which prevents DNS rebinding between
/// the validation and the connection.
#[derive(Clone, Default)]
pub struct RedirectPolicy {
    /// For each domain that was redirected to, the scope of the host that redirected.
    referrer_scopes: Arc<Mutex<HashMap<String, AddressScope>>>,
}

impl RedirectPolicy {
    /// Returns the URL to request after a redirect from `url` with the header `location`, or the
    /// reason for rejecting it. `redirect_count` is the number of redirects already followed.
    pub async fn resolve_location(
        &self,
        url: &Url,
        location: Option<&str>,
        redirect_count: u32,
    ) -> Result<Url, String> {
        let Some(mut target_url) = location.and_then(|location| url.join(location).ok()) else {
            return Err("the redirect has no valid Location header".into());
        };
        if redirect_count == MAX_REDIRECTS {
            return Err(format!("still redirected after {redirect_count} hops"));
        }
        self.check_target(url, &target_url).await?;
        target_url.set_fragment(None);
        Ok(target_url)
    }

    async fn check_target(&self, url: &Url, target_url: &Url) -> Result<(), &'static str> {
        if !matches!(target_url.scheme(), "http" | "https") {
            return Err("the redirect target is not an HTTP or HTTPS URL");
        }
        if url.origin() == target_url.origin() {
            return Ok(());
        }
        let scope = resolve_scope(url).await;
        let target_addresses = resolve_addresses(target_url).await;
        if !target_addresses.into_iter().all(|address| scope.allows_redirect_to(address)) {
            return Err("it redirects to a private address");
        }
        if let Some(domain) = target_url.domain() {
            self.lock_referrer_scopes().insert(domain.into(), scope);
        }
        Ok(())
    }

    fn lock_referrer_scopes(&self) -> MutexGuard<'_, HashMap<String, AddressScope>> {
        self.referrer_scopes.lock().expect("the mutex is not poisoned")
    }
}

impl Resolve for RedirectPolicy {
    fn resolve(&self, name: Name) -> Resolving {
        let referrer_scope = self.lock_referrer_scopes().get(name.as_str()).copied();
        Box::pin(async move {
            let addresses: Vec<SocketAddr> =
                tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            if let Some(scope) = referrer_scope
                && !addresses.iter().all(|address| scope.allows_redirect_to(address.ip()))
            {
                return Err("the name now resolves to a private address".into());
            }
            Ok(Box::new(addresses.into_iter()) as Addrs)
        })
    }
}

/// Returns the scope that all addresses of `url` have in common, or else `Public`. That includes a
/// domain that only a proxy can resolve.
async fn resolve_scope(url: &Url) -> AddressScope {
    let mut scopes = resolve_addresses(url).await.into_iter().map(AddressScope::from_address);
    match scopes.next() {
        Some(first_scope) if scopes.all(|scope| scope == first_scope) => first_scope,
        _ => AddressScope::Public,
    }
}

async fn resolve_addresses(url: &Url) -> Vec<IpAddr> {
    match url.host() {
        Some(Host::Ipv4(address)) => vec![address.into()],
        Some(Host::Ipv6(address)) => vec![address.into()],
        Some(Host::Domain(domain)) => {
            let addresses = tokio::net::lookup_host((domain, 0)).await;
            addresses.into_iter().flatten().map(|address| address.ip()).collect()
        }
        None => Vec::new(),
    }
}

/// Whether the host of `url` is a loopback address or `localhost`. It does no DNS lookup.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

#[cfg(test)]
mod tests {
    use AddressScope::*;

    use super::*;

    fn is_allowed(scope: AddressScope, address: &str) -> bool {
        scope.allows_redirect_to(address.parse().unwrap())
    }

    /// IP literals need no DNS lookup, so this does not use the network.
    fn check_redirect_from_public_host(target_url: &str) -> Result<(), &'static str> {
        let url = "http://203.0.113.9/".parse().unwrap();
        let target_url = target_url.parse().unwrap();
        futures::executor::block_on(RedirectPolicy::default().check_target(&url, &target_url))
    }

    #[test]
    fn public_host_redirects_only_to_public_addresses() {
        let non_public = "127.0.0.1 10.1.2.3 172.31.0.1 192.168.1.1 100.64.0.1 169.254.0.7 0.0.0.0 \
            224.0.0.1 255.255.255.255 :: ::1 fd00::1 fe80::1 ::ffff:10.0.0.1 64:ff9b::7f00:1 2002:a00:1::";
        for address in non_public.split_whitespace() {
            assert!(!is_allowed(Public, address), "{address}");
        }
        for address in ["203.0.113.9", "172.32.0.1", "2001:db8::1", "::ffff:203.0.113.9"] {
            assert!(is_allowed(Public, address) && is_allowed(Private, address), "{address}");
        }
        assert!(is_allowed(Loopback, "127.0.0.2") && is_allowed(Private, "10.0.0.2"));
        assert!(!is_allowed(Loopback, "10.0.0.2") && !is_allowed(Private, "127.0.0.1"));
        assert!(!is_allowed(Reserved, "169.254.0.7"));
    }

    #[test]
    fn rejects_alternative_notations_of_loopback_and_other_schemes() {
        for target_url in
            ["http://2130706433/", "http://0x7f.1/", "http://[::ffff:7f00:1]/", "file:///film"]
        {
            assert!(check_redirect_from_public_host(target_url).is_err(), "{target_url}");
        }
        assert_eq!(check_redirect_from_public_host("https://203.0.113.10/film"), Ok(()));
    }
}
