//! The terminal, or whatever stands in for it: writing, paging, asking, and showing progress.
//!
//! Data goes to stdout and all else to stderr. Text that Soul did not write goes through [`line`] or
//! [`soul::skill::visible`] on its way into a [`Page`].

mod page;
mod progress;
mod trace;

use std::io::{self, IsTerminal, Write};

use serde::Serialize;
pub use soul::words::count;
use soul::{At, Code, Error, Result};

pub use self::{
    page::{BAD, FAINT, GOOD, HEADING, PLAIN, Page, STRONG, WARN, line, paint},
    progress::{make_room, working, working_in_stages, working_through},
    trace::trace,
};

/// Whether there is a person to ask.
pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// Writes to stdout in one go. A reader that has left is no failure, and does not change the exit code.
pub fn print_bytes(bytes: &[u8]) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.at("standard output"),
    }
}

/// Writes a skill's text to stdout: as it is for a program, and made safe for a terminal.
pub fn print_text(text: &str) -> Result<()> {
    print_bytes(if prints_to_terminal() { soul::skill::visible(text) } else { text.into() }.as_bytes())
}

/// Writes one line of JSON to stdout.
pub fn print_json(data: &impl Serialize) -> Result<()> {
    let mut json =
        serde_json::to_string(data).map_err(|error| Error::new(Code::Format, error.to_string()))?;
    if prints_to_terminal() {
        // JSON escapes only the C0 controls, but a terminal obeys others too. This means the same.
        let escape = |unit| match u8::try_from(unit) {
            Ok(ascii @ ..0x7F) => char::from(ascii).to_string(),
            _ => format!("\\u{unit:04x}"),
        };
        json = json.encode_utf16().map(escape).collect();
    }
    json.push('\n');
    print_bytes(json.as_bytes())
}

/// Asks at the terminal, and returns the answer in lower case. None at the end of input.
pub fn ask(question: &str) -> Result<Option<String>> {
    write!(anstream::stderr(), "{} ", paint(STRONG, line(question))).at("standard error")?;
    let mut answer = String::new();
    let read = io::stdin().read_line(&mut answer).at("standard input")?;
    Ok((read > 0).then(|| answer.trim().to_lowercase()))
}

/// Asks a question to which only yes is yes.
pub fn agrees(question: &str) -> Result<bool> {
    Ok(matches!(ask(&format!("{question} [y/N]"))?.as_deref(), Some("y" | "yes")))
}

/// Whether stdout is a terminal, rather than a file or a program.
pub fn prints_to_terminal() -> bool {
    io::stdout().is_terminal()
}
