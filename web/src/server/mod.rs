//! Server startup, the middleware stack and graceful shutdown.

mod connections;

use std::{io, net::SocketAddr, sync::Arc};

use axum::{
    Router,
    extract::DefaultBodyLimit,
    middleware::{from_fn, from_fn_with_state},
};
use guru_lake::Lake;
use guru_recommend::{labelling::LabellingSettings, study};
use tokio::{net::TcpListener, signal};

use self::connections::{ConnectionLimits, mark_connection_busy, serve_connections};
use crate::{
    api, metrics, pages,
    security::{self, AllowedHosts, MIN_TOKEN_LENGTH, WritePolicy},
    state::AppState,
};

const MAX_BODY_BYTES: usize = 16 * 1024;

/// The server's configuration.
pub struct Options {
    /// The socket address to listen on.
    pub address: SocketAddr,
    /// Names accepted in the `Host` header, in addition to `localhost` and IP addresses.
    pub hosts: Vec<String>,
    /// The secret that authorizes write requests.
    pub token: Option<String>,
    /// How candidate pairs are selected for labelling.
    pub labelling: LabellingSettings,
    /// The conditions of the blind study.
    pub study: study::Settings,
}

/// An error that prevents the server from starting, or stops it.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant is documented by its message")]
pub enum Error {
    #[error(transparent)]
    Lake(#[from] guru_lake::Error),
    #[error("cannot listen on {address}; choose another --port, or 0 for any free port")]
    Listen { address: SocketAddr, source: io::Error },
    #[error("GURU_TOKEN is too short; use at least {MIN_TOKEN_LENGTH} characters")]
    WeakToken,
    #[error("--allow-host `{0}` is not a host name; give the name alone, as in films.example.org")]
    InvalidHost(String),
    #[error("the server failed with an I/O error")]
    Io(#[from] io::Error),
}

/// A server that has bound its port and loaded a snapshot.
pub struct Server {
    state: Arc<AppState>,
    listener: std::net::TcpListener,
}

impl Server {
    /// Binds `options.address` and loads the latest snapshot of `lake`.
    pub fn open(lake: Lake, options: Options) -> Result<Self, Error> {
        let Options { address, hosts, token, labelling, study } = options;
        let write_policy = WritePolicy::new(address.ip(), &hosts, token.as_deref())?;
        let allowed_hosts = AllowedHosts::new(&hosts)?;

        let listener = std::net::TcpListener::bind(address)
            .map_err(|source| Error::Listen { address, source })?;
        listener.set_nonblocking(true)?;

        let state = AppState::new(lake, allowed_hosts, write_policy, labelling, study)?;
        Ok(Self { state: Arc::new(state), listener })
    }

    /// Returns the bound socket address.
    pub fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }

    /// Serves requests until the process receives SIGINT or SIGTERM.
    pub fn run(self) -> Result<(), Error> {
        self.state.clone().spawn_reload_thread();
        let router = build_router(self.state);
        let runtime = tokio::runtime::Runtime::new()?;
        let limits = ConnectionLimits::reserve_descriptors()?;
        let result = runtime.block_on(async {
            let listener = TcpListener::from_std(self.listener)?;
            serve_connections(listener, router, limits, wait_for_shutdown_signal()).await;
            Ok(())
        });
        runtime.shutdown_background();
        result
    }
}

/// Builds the router. A request passes through the layers from last to first.
fn build_router(state: Arc<AppState>) -> Router {
    Router::new()
        .merge(api::build_router())
        .merge(pages::build_router())
        .layer(from_fn(mark_connection_busy))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(from_fn_with_state(state.clone(), security::authorize_request))
        .layer(from_fn_with_state(state.clone(), pages::render_error_response))
        .layer(from_fn(security::add_security_headers))
        .layer(from_fn_with_state(state.clone(), metrics::record_request))
        .with_state(state)
}

async fn wait_for_shutdown_signal() {
    #[cfg(unix)]
    if let Ok(mut sigterm) = signal::unix::signal(signal::unix::SignalKind::terminate()) {
        return tokio::select! {
            _ = sigterm.recv() => (),
            _ = signal::ctrl_c() => (),
        };
    }
    let _ = signal::ctrl_c().await;
}
