//! Cancellation on SIGINT and SIGTERM.

use anyhow::Result;
use guru_pipeline::CancellationToken;
use signal_hook::{
    consts::{SIGINT, SIGTERM},
    flag,
};

/// Returns a token that SIGINT or SIGTERM cancels. A second SIGINT terminates the process. A second
/// SIGTERM does not, since supervisors often signal both a process and its group.
pub fn cancel_on_signals() -> Result<CancellationToken> {
    let token = CancellationToken::default();
    flag::register_conditional_default(SIGINT, token.flag().clone())?;
    for signal in [SIGINT, SIGTERM] {
        flag::register(signal, token.flag().clone())?;
    }
    Ok(token)
}
