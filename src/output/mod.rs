//! Writes results to stdout and messages to stderr, without control characters.

mod table;

use std::io::{self, IsTerminal, Write};

use guru_recommend::ItemKeys;
use guru_schema::control::{escape_json_controls, strip_controls};
use serde::Serialize;

pub use self::table::{print_table, print_table_with_notes};

/// The maximum width of wrapped text, in columns.
const MAX_LINE_WIDTH: usize = 100;

/// The SGR sequences that commands style text with: reset, bold, dim and yellow.
const STYLE_SEQUENCES: [&str; 4] = ["\x1b[0m", "\x1b[1m", "\x1b[2m", "\x1b[33m"];

/// Stdout that discards output once the reader has closed the pipe, as `head` does. The command
/// then runs to its end, so its exit code does not depend on the reader.
pub struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        ignore_broken_pipe(io::stdout().write(bytes), bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        ignore_broken_pipe(io::stdout().flush(), ())
    }
}

fn ignore_broken_pipe<T>(result: io::Result<T>, fallback: T) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(fallback),
        result => result,
    }
}

/// Prints a line of results to [`Stdout`], without control characters. Unlike `println!`, it
/// returns write errors.
macro_rules! outln {
    () => { $crate::output::write_stdout_line("") };
    ($($arg:tt)*) => { $crate::output::write_stdout_line(&format!($($arg)*)) };
}
pub(crate) use outln;

/// Writes a sanitised `line` to stdout.
pub fn write_stdout_line(line: &str) -> io::Result<()> {
    writeln!(Stdout, "{}", sanitize_styled(line, console::colors_enabled()))
}

/// Writes a sanitised `line` to stderr. A failure is ignored, as there is nowhere to report it.
pub fn write_stderr_line(line: &str) {
    let _ = writeln!(io::stderr(), "{}", sanitize_styled(line, console::colors_enabled_stderr()));
}

/// Strips the control characters from `text`, except [`STYLE_SEQUENCES`] if `keep_styles`.
fn sanitize_styled(mut text: &str, keep_styles: bool) -> String {
    let mut sanitized = String::with_capacity(text.len());
    while keep_styles && let Some(offset) = text.find('\x1b') {
        let (prefix, rest) = text.split_at(offset);
        let sequence = STYLE_SEQUENCES.into_iter().find(|&sequence| rest.starts_with(sequence));
        sanitized += &strip_controls(prefix);
        sanitized += sequence.unwrap_or(" ");
        text = &rest[sequence.map_or(1, str::len)..];
    }
    sanitized + &strip_controls(text)
}

/// Prints `text` in a format that has no escape for control characters, such as CSV or a path. A
/// program receives it unchanged, and a terminal without them.
pub fn print_data(text: &str) -> io::Result<()> {
    if io::stdout().is_terminal() {
        Stdout.write_all(strip_controls(text).as_bytes())
    } else {
        Stdout.write_all(text.as_bytes())
    }
}

/// Strips control characters, so that crawled or imported text cannot inject escape sequences.
pub fn sanitize_for_terminal(text: &str) -> String {
    strip_controls(text)
}

/// Prints `value` as indented JSON, with control characters escaped.
pub fn print_json(value: &impl Serialize) -> io::Result<()> {
    writeln!(Stdout, "{}", escape_json_controls(&serde_json::to_string_pretty(value)?))
}

/// Like [`print_json`], with a key beside each item id.
pub fn print_item_json(keys: &ItemKeys, value: &impl Serialize) -> io::Result<()> {
    print_json(&keys.annotate(value)?)
}

/// Sanitises `text`, indents it by `indent_width` spaces and wraps it to the terminal's width.
pub fn wrap_text(text: &str, indent_width: usize) -> String {
    let line_width = match console::Term::stdout().size_checked() {
        Some((_, column_count)) => usize::from(column_count).min(MAX_LINE_WIDTH),
        None => MAX_LINE_WIDTH,
    };
    let indent = " ".repeat(indent_width);
    let options =
        textwrap::Options::new(line_width).initial_indent(&indent).subsequent_indent(&indent);
    textwrap::fill(&sanitize_for_terminal(text), options)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_only_style_sequences_and_only_if_colors_are_enabled() {
        let title = console::style("A\u{9b}\u{202e}").force_styling(true).bold();
        let line = format!("{title}\x1b[2J\x1b[8m\x1b");
        assert_eq!(sanitize_styled(&line, true), "\x1b[1mA \x1b[0m [2J [8m ");
        assert_eq!(sanitize_styled(&line, false), " [1mA  [0m [2J [8m ");
    }
}
