//! Answers the dialogue from `--answer` flags or an `--answers` file.

use std::{fs, io, path::Path};

use anyhow::{Context, Result};
use guru_recommend::dialogue::{Dialogue, Question};

use crate::output::sanitize_for_terminal;

/// An unparsed answer.
pub struct ScriptedAnswer {
    /// Its flag number or its file and line, for messages.
    location: String,
    text: String,
}

/// Numbers the values of the `--answer` flags.
pub fn collect_flag_answers(values: &[String]) -> Vec<ScriptedAnswer> {
    let mut answers = Vec::new();
    for (text, number) in values.iter().zip(1..) {
        answers.push(ScriptedAnswer { location: format!("answer {number}"), text: text.clone() });
    }
    answers
}

/// Reads one answer per line from `path`, or from stdin if it is `-`. Blank lines and lines that
/// start with `#` are skipped.
pub fn read_answer_file(path: &Path) -> Result<Vec<ScriptedAnswer>> {
    let read_result = if path.as_os_str() == "-" {
        io::read_to_string(io::stdin())
    } else {
        fs::read_to_string(path)
    };
    let contents =
        read_result.with_context(|| format!("cannot read {} as UTF-8 text", path.display()))?;

    let lines = contents.trim_start_matches('\u{feff}').lines().flat_map(|line| line.split('\r'));
    let mut answers = Vec::new();
    for (line, line_number) in lines.map(str::trim).zip(1..) {
        if !line.is_empty() && !line.starts_with('#') {
            let location = format!("{}, line {line_number}", path.display());
            answers.push(ScriptedAnswer { location, text: line.into() });
        }
    }
    Ok(answers)
}

/// Applies `answers` in order, and writes each question and its answer to stderr.
pub fn apply_answers(dialogue: &mut Dialogue, answers: &[ScriptedAnswer]) -> Result<()> {
    for ScriptedAnswer { location, text } in answers {
        let Some(question) = dialogue.next_question() else {
            eprintln!("The questions ended before {location}.");
            break;
        };
        let answer =
            question.parse_answer(text).map_err(anyhow::Error::msg).context(location.clone())?;
        eprintln!("{} {}", format_question(&question), sanitize_for_terminal(text));
        dialogue.apply_answer(&question, &answer);
    }
    if let Some(question) = dialogue.next_question() {
        eprintln!("{} (not answered)", format_question(&question));
    }
    Ok(())
}

fn format_question(question: &Question) -> String {
    if question.options.is_empty() {
        return sanitize_for_terminal(&question.text);
    }
    sanitize_for_terminal(&format!("{} [{}]", question.text, question.options.join(", ")))
}
