//! The error type of request handlers.

use std::error::Error;

use axum::{
    Extension,
    http::StatusCode,
    response::{IntoResponse, Response},
};

pub type Result<T, E = HttpError> = std::result::Result<T, E>;

/// An HTTP error status, with a message that is safe to send to the client.
#[derive(Debug)]
pub struct HttpError {
    status: StatusCode,
    message: String,
}

/// A response extension that marks the body as an [`HttpError`] message, which is written for end
/// users. axum's own rejections do not have it.
#[derive(Clone)]
pub struct UserFacingMessage;

impl HttpError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub fn snapshot_gone(number: u64) -> Self {
        Self::new(StatusCode::GONE, format!("The lake has no snapshot {number} now. Start again."))
    }

    /// Logs `error` with its causes and returns a generic 500 error. The causes may contain paths
    /// and bucket names, so they are not sent to the client.
    pub fn internal(error: &dyn Error) -> Self {
        let causes: Vec<String> = std::iter::successors(Some(error), |&error| error.source())
            .map(ToString::to_string)
            .collect();
        tracing::error!("{}", causes.join(": "));
        let message = "guru could not do that. The server's log says why.";
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, message)
    }
}

impl From<guru_lake::Error> for HttpError {
    fn from(error: guru_lake::Error) -> Self {
        match error {
            guru_lake::Error::Expired(number) => Self::snapshot_gone(number),
            error => Self::internal(&error),
        }
    }
}

impl From<askama::Error> for HttpError {
    fn from(error: askama::Error) -> Self {
        Self::internal(&error)
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        (self.status, Extension(UserFacingMessage), self.message).into_response()
    }
}
