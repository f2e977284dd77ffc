//! The one place that words an error and picks the exit code.

use std::process::ExitCode;

use clap::error::ErrorKind;
use serde_json::json;
use soul::{Code, Error};

use super::terminal::{self, Page};

/// The exit code when Soul ran and said no, or a check failed.
const REFUSED: u8 = 1;
/// The exit code for bad usage, or when Soul could not run.
const FAILED: u8 = 2;

/// The exit code of a check that has already printed its result.
pub fn verdict(passed: bool) -> ExitCode {
    if passed { ExitCode::SUCCESS } else { REFUSED.into() }
}

/// Reports an error.
pub fn fail(error: &Error, json: bool) -> ExitCode {
    if !json || terminal::print_json(&json!({ "error": error })).is_err() {
        let mut page = Page::default();
        page.error(error);
        page.hint(error.hint.as_deref());
        page.note();
    }
    if error.code.is_refusal() { REFUSED } else { FAILED }.into()
}

/// [`fail`], for arguments that could not be parsed.
pub fn misused(error: &clap::Error) -> ExitCode {
    if !error.use_stderr()
        || !wants_json() && error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand
    {
        // This is help, and a reader that stops early is no failure.
        error.print().ok();
        return if error.use_stderr() { FAILED.into() } else { ExitCode::SUCCESS };
    }
    // clap's text is a cause, perhaps tips, and the usage, with empty lines between.
    let text = error.to_string();
    let mut parts = text.split("\n\n").map(|part| part.split_whitespace().collect::<Vec<_>>().join(" "));
    let cause = parts.next().unwrap_or_default();
    let cause = cause.strip_prefix("error: ").unwrap_or("a command is missing");
    let advice = parts.find_map(|part| match part.split_once(": ")? {
        ("tip", tip) => Some(tip.to_owned()),
        ("Usage", usage) => Some(format!("usage: {usage}")),
        _ => None,
    });
    fail(&Error::new(Code::Usage, cause).hint(advice.unwrap_or("--help says more".into())), wants_json())
}

/// Whether `--json` is among arguments that could not be parsed.
fn wants_json() -> bool {
    std::env::args_os().take_while(|word| word != "--").any(|word| word == "--json")
}
