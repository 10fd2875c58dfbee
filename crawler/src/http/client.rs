//! Sends one request, with a timeout and a limit on the body size.

use std::{
    error::Error as _,
    fs::File,
    io::{self, Write},
    path::Path,
    sync::Arc,
    time::{Duration, Instant},
};

use bytes::{Bytes, BytesMut};
use guru_schema::{redact::redact_credentials, tables::Outcome};
use reqwest::{Client, ClientBuilder, RequestBuilder, header::ACCEPT_ENCODING, redirect, retry};
use url::Url;

use super::{
    Classification, FailureCause, Request, Response, Site, build_user_agent, is_loopback,
    redirect::RedirectPolicy, response::build_size_limit_error,
};
use crate::{
    Error, Result,
    runtime::run_in_thread_pool,
    settings::{Settings, to_duration},
};

/// A download can be gigabytes in size, so `timeout_seconds` applies to each part of this size.
const DOWNLOAD_BYTES_PER_TIMEOUT: usize = 4_000_000;

/// Wraps reqwest with its automatic redirects and retries disabled, so that every request goes
/// through the fetcher's policies. It uses the system's root certificates.
pub struct HttpClient {
    /// Uses the proxy that the environment configures, if any.
    proxied_client: Client,
    /// For loopback addresses, which a proxy would resolve to itself.
    direct_client: Client,
    timeout: Duration,
    max_body_bytes: u64,
}

impl HttpClient {
    pub fn new(
        settings: &Settings,
        sites: &[&Site],
        redirect_policy: &RedirectPolicy,
    ) -> Result<Self> {
        let user_agent = build_user_agent(settings, sites)?;
        let timeout = to_duration(settings.timeout_seconds);
        let create_builder = || {
            Client::builder()
                .user_agent(user_agent.clone())
                .redirect(redirect::Policy::none())
                .retry(retry::never())
                .no_decompression()
                .dns_resolver(Arc::new(redirect_policy.clone()))
        };
        let requires_tls = sites.iter().any(|site| site.base_url.scheme() != "http");
        Ok(Self {
            proxied_client: build_client(create_builder, requires_tls)?,
            direct_client: build_client(|| create_builder().no_proxy(), requires_tls)?,
            timeout,
            max_body_bytes: settings.max_body_bytes(),
        })
    }

    /// Sends `request` to `url`, which differs from `request.url` after a redirect.
    pub async fn send_request(
        &self,
        site: &Site,
        request: &Request,
        url: &Url,
    ) -> Result<Response, Classification> {
        let builder = self.prepare_request(site, request, url);
        let started_at = Instant::now();
        let mut raw_response = wait_until(started_at + self.timeout, builder.send()).await?;
        let latency = started_at.elapsed();

        let status = raw_response.status();
        let max_body_bytes = self.max_body_bytes;
        let raw_body = match &request.output_path {
            Some(path) if status == 200 => {
                write_body_to_file(&mut raw_response, path, self.timeout).await?;
                Bytes::new()
            }
            _ => read_body(&mut raw_response, max_body_bytes, started_at + self.timeout).await?,
        };

        let url = redact_credentials(url.as_str());
        let api_key = site.api_key.clone();
        let headers = std::mem::take(raw_response.headers_mut());
        let decode_response = move || {
            let mut response = Response::new(url, status, headers, raw_body, max_body_bytes)?;
            if let Some(api_key) = &api_key {
                response.redact_api_key(api_key);
            }
            Ok(Response { latency, ..response })
        };
        run_in_thread_pool(decode_response).await.map_err(classify_body_error)
    }

    fn prepare_request(&self, site: &Site, request: &Request, url: &Url) -> RequestBuilder {
        let client = if is_loopback(url) { &self.direct_client } else { &self.proxied_client };
        let mut builder = match &request.form {
            Some(form) => client.post(url.clone()).form(form),
            None => client.get(url.clone()),
        };
        builder = builder.headers(request.headers.clone());
        if request.output_path.is_none() {
            builder = builder.header(ACCEPT_ENCODING, "gzip");
        }
        if let Some(api_key) = &site.api_key
            && url.origin() == site.base_url.origin()
        {
            builder = api_key.attach_to_request(builder);
        }
        builder
    }
}

fn build_client(create_builder: impl Fn() -> ClientBuilder, requires_tls: bool) -> Result<Client> {
    let mut result = create_builder().build();
    // Plain HTTP sites, such as the demo's, must work on a system without root certificates.
    if result.is_err() && !requires_tls {
        result = create_builder().tls_certs_only([]).build();
    }
    result.map_err(|error| Error::Client(error.into()))
}

async fn read_body(
    response: &mut reqwest::Response,
    max_bytes: u64,
    deadline: Instant,
) -> Result<Bytes, Classification> {
    let content_length = response.content_length().unwrap_or(0);
    let mut body = BytesMut::with_capacity(content_length.min(max_bytes) as usize);
    while let Some(chunk) = wait_until(deadline, response.chunk()).await? {
        if content_length.max((body.len() + chunk.len()) as u64) > max_bytes {
            return Err(classify_body_error(build_size_limit_error()));
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body.freeze())
}

async fn write_body_to_file(
    response: &mut reqwest::Response,
    path: &Path,
    timeout: Duration,
) -> Result<(), Classification> {
    let classify_write_error = |error: io::Error| {
        let detail = format!("cannot write {}: {error}", path.display());
        Classification::with_detail(Outcome::Failed, detail)
    };
    let mut file = File::create(path).map_err(classify_write_error)?;
    let mut deadline = Instant::now() + timeout;
    let mut part_size = 0;
    while let Some(chunk) = wait_until(deadline, response.chunk()).await? {
        file.write_all(&chunk).map_err(classify_write_error)?;
        part_size += chunk.len();
        if part_size >= DOWNLOAD_BYTES_PER_TIMEOUT {
            deadline = Instant::now() + timeout;
            part_size = 0;
        }
    }
    Ok(())
}

/// Awaits one step of a request, which fails if it is not complete at `deadline`.
async fn wait_until<T>(
    deadline: Instant,
    step: impl Future<Output = reqwest::Result<T>>,
) -> Result<T, Classification> {
    let Ok(result) = tokio::time::timeout_at(deadline.into(), step).await else {
        let detail = "the response exceeded the timeout, `timeout_seconds`";
        let classification = Classification::with_detail(Outcome::Failed, detail);
        return Err(classification.with_cause(FailureCause::Timeout).into_retryable());
    };
    result.map_err(classify_transport_error)
}

fn classify_body_error(error: io::Error) -> Classification {
    let cause = (error.kind() == io::ErrorKind::FileTooLarge).then_some(FailureCause::Oversized);
    Classification { cause, ..Classification::with_detail(Outcome::Failed, error) }
}

fn classify_transport_error(error: reqwest::Error) -> Classification {
    // The URL in reqwest's message would contain the API key.
    let error = error.without_url();
    let root_cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
    let detail = root_cause.map_or_else(|| error.to_string(), ToString::to_string);
    Classification::with_detail(Outcome::Failed, detail).into_retryable()
}
