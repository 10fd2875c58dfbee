//! The `guru` binary: parses the arguments, runs one command and maps its result to an exit code.

mod commands;
mod exit;
mod logging;
mod output;
mod progress;
mod prompt;
mod signals;

use std::process::ExitCode;

use clap::Parser;
use guru_schema::redact::redact_message;

use crate::{commands::Cli, output::sanitize_for_terminal};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let Err(error) = parse_arguments().run() else { return ExitCode::SUCCESS };
    let exit_code = exit::get_exit_code(&error);
    if exit_code != exit::EXIT_SUCCESS {
        logging::report_error(&error, exit_code);
    }
    exit_code.into()
}

/// Parses the command line. A usage error quotes an argument, so it is built from sanitised ones.
fn parse_arguments() -> Cli {
    Cli::try_parse().unwrap_or_else(|error| {
        let sanitized_arguments = std::env::args_os()
            .map(|argument| sanitize_for_terminal(&redact_message(&argument.to_string_lossy())));
        Cli::try_parse_from(sanitized_arguments).err().unwrap_or(error).exit()
    })
}
