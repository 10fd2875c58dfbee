//! Authorization of write requests, by bearer token or cookie.

use std::net::IpAddr;

use axum::http::{HeaderMap, StatusCode, header};

use super::get_header_text;
use crate::{
    Error,
    cookies::read_cookie,
    http_error::{HttpError, Result},
};

pub const MIN_TOKEN_LENGTH: usize = 16;
/// The cookie that stores the key derived from the token.
pub const KEY_COOKIE: &str = "guru_key";

/// Which clients may write.
pub enum WritePolicy {
    /// No token is set, and only this machine can connect.
    AllowAll,
    /// Clients must present the token, or this key derived from it.
    RequireToken(blake3::Hash),
    /// No token is set, and other machines can connect.
    DenyAll,
}

/// The result of applying the [`WritePolicy`] to one request.
pub enum WriteAccess {
    Granted,
    TokenRequired,
    ReadOnly,
}

impl WriteAccess {
    pub fn is_granted(&self) -> bool {
        matches!(self, Self::Granted)
    }
}

impl WritePolicy {
    pub fn new(
        listen_address: IpAddr,
        allowed_hosts: &[String],
        token: Option<&str>,
    ) -> Result<Self, Error> {
        if let Some(token) = token {
            if token.trim().len() < MIN_TOKEN_LENGTH {
                return Err(Error::WeakToken);
            }
            return Ok(Self::RequireToken(derive_key(token)));
        }

        // An allowed host name implies a reverse proxy, which exposes even a loopback listener.
        if listen_address.is_loopback() && allowed_hosts.is_empty() {
            return Ok(Self::AllowAll);
        }
        tracing::warn!(
            "other machines can reach this server and GURU_TOKEN is not set, so it is read-only"
        );
        Ok(Self::DenyAll)
    }

    /// Returns the value for [`KEY_COOKIE`] if `token` is correct.
    pub fn exchange_token(&self, token: &str) -> Option<String> {
        match self {
            Self::RequireToken(key) if *key == derive_key(token) => Some(key.to_string()),
            _ => None,
        }
    }

    pub fn check_access(&self, headers: &HeaderMap) -> WriteAccess {
        match *self {
            Self::AllowAll => WriteAccess::Granted,
            Self::RequireToken(key) if read_client_key(headers) == Some(key) => {
                WriteAccess::Granted
            }
            Self::RequireToken(_) => WriteAccess::TokenRequired,
            Self::DenyAll => WriteAccess::ReadOnly,
        }
    }

    /// Returns a 401 or 403 error unless the request with `headers` may write.
    pub fn authorize_write(&self, headers: &HeaderMap) -> Result<()> {
        match self.check_access(headers) {
            WriteAccess::Granted => Ok(()),
            WriteAccess::TokenRequired => {
                Err(HttpError::new(StatusCode::UNAUTHORIZED, "Saving needs this server's token."))
            }
            WriteAccess::ReadOnly => Err(HttpError::new(
                StatusCode::FORBIDDEN,
                "This server is read-only. To collect answers, start it with GURU_TOKEN set.",
            )),
        }
    }
}

/// Derives the key that represents `token` in memory and in cookies. `blake3::Hash` compares in
/// constant time.
fn derive_key(token: &str) -> blake3::Hash {
    blake3::derive_key("guru serve write token", token.trim().as_bytes()).into()
}

/// Returns the key of the request's bearer token or, if it has none, the key in its cookie.
fn read_client_key(headers: &HeaderMap) -> Option<blake3::Hash> {
    if let Some(authorization) = get_header_text(headers, header::AUTHORIZATION)
        && let Some((scheme, token)) = authorization.split_once(' ')
        && scheme.eq_ignore_ascii_case("bearer")
    {
        return Some(derive_key(token));
    }
    read_cookie(headers, KEY_COOKIE)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use axum::response::IntoResponse;

    use super::*;
    use crate::security::build_headers;

    const TOKEN: &str = "sixteen letters!";

    fn create_policy(address: &str, hosts: &[String], token: Option<&str>) -> WritePolicy {
        WritePolicy::new(address.parse().unwrap(), hosts, token).unwrap()
    }

    fn get_write_status(policy: &WritePolicy, headers: &[(&'static str, &str)]) -> u16 {
        policy.authorize_write(&build_headers(headers)).into_response().status().as_u16()
    }

    #[test]
    fn reachable_server_without_token_is_read_only() {
        let hosts = ["films.example".into()];
        assert_eq!(get_write_status(&create_policy("::1", &[], None), &[]), 200);
        assert_eq!(get_write_status(&create_policy("0.0.0.0", &[], None), &[]), 403);
        assert_eq!(get_write_status(&create_policy("127.0.0.1", &hosts, None), &[]), 403);
    }

    #[test]
    fn write_requires_bearer_token_or_key_cookie() {
        let policy = create_policy("0.0.0.0", &[], Some(TOKEN));
        let cookies = format!("café=1; {KEY_COOKIE}={}", policy.exchange_token(TOKEN).unwrap());
        assert_eq!(get_write_status(&policy, &[]), 401);
        assert_eq!(get_write_status(&policy, &[("authorization", "Bearer sixteen letters?")]), 401);
        assert_eq!(get_write_status(&policy, &[("authorization", "Bearer sixteen letters!")]), 200);
        assert_eq!(get_write_status(&policy, &[("cookie", &cookies)]), 200);
        assert_eq!(policy.exchange_token("a guess"), None);
    }

    #[test]
    fn rejects_short_token() {
        let result = WritePolicy::new("::".parse().unwrap(), &[], Some("short"));
        assert!(matches!(result, Err(Error::WeakToken)));
    }
}
