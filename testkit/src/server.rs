//! A loopback HTTP server that passes each request to a handler function and records it.

use std::{
    io,
    net::{Ipv4Addr, TcpListener},
    sync::{Arc, Mutex},
    thread,
};

use axum::{
    Router,
    body::Bytes,
    extract::State,
    http::{HeaderMap, Uri},
    response::Response,
    serve::ListenerExt,
};
use tokio::sync::oneshot;

use crate::{MockResponse, RecordedRequest};

type RequestLog = Arc<Mutex<Vec<RecordedRequest>>>;

#[derive(Clone)]
struct ServerState {
    handler: Arc<dyn Fn(&RecordedRequest) -> MockResponse + Send + Sync>,
    request_log: RequestLog,
}

/// A running mock server. It shuts down when dropped.
pub struct MockServer {
    base_url: String,
    request_log: RequestLog,
    /// Dropping this closes the channel, which ends the server's thread.
    _shutdown_sender: oneshot::Sender<()>,
}

impl MockServer {
    /// Starts a server on an ephemeral port. `handler` may block, to simulate a slow site.
    pub fn start(
        handler: impl Fn(&RecordedRequest) -> MockResponse + Send + Sync + 'static,
    ) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listener.set_nonblocking(true)?;
        let base_url = format!("http://{}", listener.local_addr()?);

        let request_log = RequestLog::default();
        let state = ServerState { handler: Arc::new(handler), request_log: request_log.clone() };
        let shutdown_sender = spawn_server(listener, state)?;
        Ok(Self { base_url, request_log, _shutdown_sender: shutdown_sender })
    }

    /// The server's URL, such as `http://127.0.0.1:40123`.
    pub fn base_url(&self) -> &str {
        &self.base_url
    }

    /// Removes and returns the recorded requests, in order of arrival.
    pub fn take_requests(&self) -> Vec<RecordedRequest> {
        std::mem::take(&mut self.request_log.lock().expect("the lock should not be poisoned"))
    }
}

/// Serves `listener` on a new thread until the returned sender is dropped.
fn spawn_server(listener: TcpListener, state: ServerState) -> io::Result<oneshot::Sender<()>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let listener = runtime.block_on(async { tokio::net::TcpListener::from_std(listener) })?;
    // `TCP_NODELAY` only reduces latency, so a failure to set it is ignored.
    let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
    let router = Router::new().fallback(handle_request).with_state(state);

    let (shutdown_sender, shutdown_receiver) = oneshot::channel();
    thread::spawn(move || {
        runtime.spawn(axum::serve(listener, router).into_future());
        runtime.block_on(shutdown_receiver)
    });
    Ok(shutdown_sender)
}

async fn handle_request(
    State(state): State<ServerState>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let request = RecordedRequest::new(&uri, headers, &body);
    state.request_log.lock().expect("the lock should not be poisoned").push(request.clone());
    let task = tokio::task::spawn_blocking(move || (state.handler)(&request));
    task.await.expect("the handler should not panic").into_http_response()
}
