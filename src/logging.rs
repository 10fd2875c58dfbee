//! Logs and error reports on stderr, as text or JSON lines.

use std::{
    io::{self, IsTerminal, Write},
    sync::OnceLock,
};

use guru_schema::{
    control::{escape_json_controls, strip_controls},
    redact::{redact_credentials, redact_message},
};
use serde_json::{Map, Value};
use tracing::{Level, Metadata};
use tracing_subscriber::{filter::Targets, fmt::MakeWriter, prelude::*};

use crate::{output::sanitize_for_terminal, progress};

static LOG_FORMAT: OnceLock<LogFormat> = OnceLock::new();

/// The format of log events.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// Installs the log subscriber. A terminal shows progress bars, so it gets only warnings and errors
/// unless `verbose`.
pub fn init_logging(verbose: bool, format: LogFormat) {
    let is_json = *LOG_FORMAT.get_or_init(|| format) == LogFormat::Json;
    let shows_bars = io::stderr().is_terminal() && !is_json;
    let level = if verbose {
        Level::DEBUG
    } else if shows_bars {
        Level::WARN
    } else {
        Level::INFO
    };

    let writer = LogWriter { is_json, redact: redact_message };
    let layer = tracing_subscriber::fmt::layer().with_writer(writer).with_target(false);
    let layer = if is_json {
        progress::hide_bars();
        layer.json().flatten_event(true).with_span_list(false).boxed()
    } else if shows_bars {
        layer.without_time().boxed()
    } else {
        layer.boxed()
    };

    // The events of dependencies are dropped, since they can quote URLs that contain API keys.
    let filter = Targets::new().with_target("guru", level);
    tracing_subscriber::registry().with(layer).with(filter).init();
}

/// Reports the error of a failed command, in the log format.
pub fn report_error(error: &anyhow::Error, exit_code: u8) {
    let message = format!("{error:#}");
    if LOG_FORMAT.get() == Some(&LogFormat::Json) {
        tracing::error!(exit_code, "{message}");
    } else {
        let label = console::style("error:").for_stderr().red().bold();
        let message = sanitize_for_terminal(&redact_message(&message));
        // Stderr can be closed or on a full disk, and the exit code must still be returned.
        let _ = writeln!(io::stderr(), "{label} {message}");
    }
}

/// Writes log events to stderr without credentials or control characters, above the progress bars.
#[derive(Clone, Copy)]
struct LogWriter {
    is_json: bool,
    redact: fn(&str) -> String,
}

impl LogWriter {
    fn sanitize_event(self, event: &[u8]) -> io::Result<String> {
        if !self.is_json {
            return Ok(strip_controls(&(self.redact)(&String::from_utf8_lossy(event))));
        }
        // Fields are redacted one by one, so that a match cannot span JSON syntax.
        let mut fields: Map<String, Value> = serde_json::from_slice(event)?;
        for value in fields.values_mut() {
            if let Value::String(text) = value {
                *text = (self.redact)(text);
            }
        }
        Ok(format!("{}\n", escape_json_controls(&serde_json::to_string(&fields)?)))
    }
}

impl MakeWriter<'_> for LogWriter {
    type Writer = Self;

    fn make_writer(&self) -> Self {
        *self
    }

    fn make_writer_for(&self, metadata: &Metadata<'_>) -> Self {
        // Debug events list each request, whose query identifies the page.
        if *metadata.level() == Level::DEBUG {
            Self { redact: redact_credentials, ..*self }
        } else {
            *self
        }
    }
}

impl Write for LogWriter {
    /// The subscriber passes one whole event to each call.
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let line = self.sanitize_event(event)?;
        progress::suspend_bars(|| io::stderr().write_all(line.as_bytes()))?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stderr().flush()
    }
}
