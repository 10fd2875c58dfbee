//! Interactive prompts on the terminal.

use std::io::{self, IsTerminal};

use anyhow::Result;
use dialoguer::{MultiSelect, Select, theme::ColorfulTheme};

use crate::output::sanitize_for_terminal;

/// Whether stdin and stderr are both terminals, so that prompts can be shown and answered.
pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Prompts for one of `options`, and returns its index.
pub fn select_option(prompt: &str, options: &[impl AsRef<str>]) -> Result<usize> {
    Ok(Select::with_theme(&ColorfulTheme::default())
        .with_prompt(sanitize_for_terminal(prompt))
        .items(options.iter().map(|option| sanitize_for_terminal(option.as_ref())))
        .default(0)
        .interact()?)
}

/// Prompts for any number of `options`, and returns their indices.
pub fn select_options(prompt: &str, options: &[impl AsRef<str>]) -> Result<Vec<usize>> {
    Ok(MultiSelect::with_theme(&ColorfulTheme::default())
        .with_prompt(sanitize_for_terminal(prompt))
        .items(options.iter().map(|option| sanitize_for_terminal(option.as_ref())))
        .interact()?)
}
