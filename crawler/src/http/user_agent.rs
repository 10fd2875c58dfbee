//! The User-Agent header, which identifies the crawler and its operator.

use regex::regex;
use reqwest::header::HeaderValue;
use url::{Host, Url};

use super::{Site, is_loopback};
use crate::{
    Error, Result,
    settings::{Settings, TableValidator},
};

/// The product token that robots.txt groups are matched against.
pub const PRODUCT_TOKEN: &str = "guru";

/// Returns `name/version (contact) bot`. Sites classify automated traffic by the word `bot`.
///
/// The contact must have a form that Wikimedia recognises, since any other is limited to 10 requests
/// per minute. It may be a placeholder only if all `sites` are on the loopback interface.
pub fn build_user_agent(settings: &Settings, sites: &[&Site]) -> Result<HeaderValue> {
    let contact = settings.contact.as_deref().unwrap_or_default().trim();
    if contact.is_empty() {
        return Err(Error::MissingContact);
    }
    let build_error = |problem| TableValidator::new("crawler").build_error("contact", problem);
    let hosts = list_contact_hosts(contact);
    let user_agent = format!("{PRODUCT_TOKEN}/{} ({contact}) bot", env!("CARGO_PKG_VERSION"));
    let Some(user_agent) = HeaderValue::from_str(&user_agent).ok().filter(|_| !hosts.is_empty())
    else {
        return Err(build_error(format!(
            "must be an e-mail address (name@host.tld) or an http(s):// URL on one line, got {contact:?}"
        )));
    };
    if let Some(site) = sites.iter().find(|site| !is_local_site(site))
        && hosts.iter().all(is_placeholder_host)
    {
        return Err(build_error(format!(
            "must be an address at which the operators of {} can reach you, got the placeholder {contact:?}",
            site.base_url.host_str().unwrap_or_default()
        )));
    }
    Ok(user_agent)
}

fn is_local_site(site: &Site) -> bool {
    match site.base_url.host() {
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        _ => is_loopback(&site.base_url),
    }
}

/// The host of each e-mail address and URL in `contact`.
fn list_contact_hosts(contact: &str) -> Vec<Host> {
    let email_pattern = regex!(r"(?:^|[\s<(:;,])[\w.%+'-]+@((?:[\w-]+\.)+[A-Za-z][\w-]+)");
    let url_pattern = regex!(r"\bhttps?://[^\s;,<>()]+");
    let email_hosts =
        email_pattern.captures_iter(contact).filter_map(|captures| Host::parse(&captures[1]).ok());
    let url_hosts = url_pattern
        .find_iter(contact)
        .filter_map(|url| Some(Url::parse(url.as_str()).ok()?.host()?.to_owned()));
    email_hosts.chain(url_hosts).collect()
}

/// Whether `host` is reserved for examples and tests (RFC 2606), or is not public.
fn is_placeholder_host(host: &Host) -> bool {
    match host {
        Host::Domain(domain) => {
            let reserved_pattern = regex!(
                r"(?:^|\.)(?:example\.(?:com|net|org)|example|test|invalid|local(?:host)?)\.?$"
            );
            !domain.contains('.') || reserved_pattern.is_match(domain)
        }
        Host::Ipv4(address) => address.is_loopback() || address.is_private(),
        Host::Ipv6(address) => address.is_loopback(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_accepted(contact: &str, base_url: &str) -> bool {
        let settings = Settings { contact: Some(contact.into()), ..Settings::default() };
        build_user_agent(&settings, &[&Site::for_download(base_url.parse().unwrap())]).is_ok()
    }

    #[test]
    fn contact_requires_email_address_or_url() {
        for contact in
            ["me@localhost", "@handle", "@ann.films", "ann@", "ftp://films.io", "https://"]
        {
            assert!(!is_accepted(contact, "http://127.0.0.1"), "{contact}");
        }
        for contact in ["ann+guru@films.io", "Ann <ann@mail.films.io>", "https://films.io/~ann"] {
            assert!(is_accepted(contact, "https://wiki.test"), "{contact}");
        }
    }

    #[test]
    fn placeholder_contact_is_accepted_only_for_loopback_sites() {
        for contact in ["ops@example.org", "ops@mail.EXAMPLE.com", "a@b.test", "http://localhost/"]
        {
            assert!(is_accepted(contact, "http://127.0.0.1"), "{contact}");
            assert!(!is_accepted(contact, "https://wiki.test"), "{contact}");
        }
        assert!(is_accepted("ops@counterexample.org", "https://wiki.test"));
    }
}
