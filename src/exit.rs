//! Exit codes, which tell a job scheduler whether a failure is retryable.

use std::{error::Error, io};

use guru_pipeline::{Cancelled, audit::AuditError};

use crate::commands::StaleLakeError;

/// The command succeeded.
pub const EXIT_SUCCESS: u8 = 0;
/// A permanent error, which a retry will not fix. clap exits with 2 on a usage error.
const EXIT_FAILURE: u8 = 1;
/// An audit failed, so no snapshot was published.
const EXIT_AUDIT_FAILED: u8 = 3;
/// The freshness check of `guru status --max-age` failed.
const EXIT_STALE: u8 = 4;
/// A retryable error, as defined in sysexits.h.
pub const EX_TEMPFAIL: u8 = 75;

/// Returns the exit code of the outermost cause of `error` that has a specific one.
pub fn get_exit_code(error: &anyhow::Error) -> u8 {
    if is_closed_stdout(error) {
        return EXIT_SUCCESS;
    }
    error.chain().find_map(classify_cause).unwrap_or(EXIT_FAILURE)
}

/// Whether the reader of streamed rows closed the pipe, as `head` does. Any other broken pipe has a
/// context, and commands that can fail after printing write to `output::Stdout`.
fn is_closed_stdout(error: &anyhow::Error) -> bool {
    let io_error_kind = error.downcast_ref::<io::Error>().map(io::Error::kind);
    io_error_kind == Some(io::ErrorKind::BrokenPipe) && error.chain().count() == 1
}

fn classify_cause(cause: &(dyn Error + 'static)) -> Option<u8> {
    if is_retryable(cause) {
        Some(EX_TEMPFAIL)
    } else if cause.is::<AuditError>() {
        Some(EXIT_AUDIT_FAILED)
    } else if cause.is::<StaleLakeError>() {
        Some(EXIT_STALE)
    } else {
        None
    }
}

fn is_retryable(cause: &(dyn Error + 'static)) -> bool {
    // `ResourceBusy` means that an input file changed while it was being read.
    let io_error_kind = cause.downcast_ref::<io::Error>().map(io::Error::kind);
    io_error_kind == Some(io::ErrorKind::ResourceBusy)
        || cause.is::<Cancelled>()
        || cause.downcast_ref::<AuditError>().is_some_and(|error| error.is_retryable)
        || cause.downcast_ref().is_some_and(guru_lake::Error::is_retryable)
        || cause.downcast_ref().is_some_and(guru_crawler::Error::is_retryable)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn broken_pipe_is_a_failure_only_with_a_context() {
        let error = anyhow::Error::from(io::Error::from(io::ErrorKind::BrokenPipe));
        assert_eq!(get_exit_code(&error), EXIT_SUCCESS);
        assert_eq!(get_exit_code(&error.context("cannot write rows.csv")), EXIT_FAILURE);
    }
}
