//! All that a model is shown: the built-in drafting guide, and one request or proposal.

use super::Request;
use crate::{
    Code, Error, Result,
    registry::Proposal,
    skill::{self, Kind},
};

// Always the built-in text: a registry's own `drafting-skills` is a file that the user did not ask to send.
const GUIDE: &str = include_str!("../../skills/drafting-skills/SKILL.md");
const RHAI: &str = include_str!("../../skills/drafting-skills/references/scripts.md");

const ROLE: &str = "Here you have no tools and no files, and you hand nothing in yourself. Write one skill for the \
    task that the user gives. Soul writes the frontmatter and the files from the fields of your reply.";

const REQUEST_BYTES: usize = 16 << 10;

/// The system prompt.
pub fn guide(kind: Kind) -> String {
    match kind {
        Kind::Script => format!("{GUIDE}\n{RHAI}\n{ROLE}"),
        _ => format!("{GUIDE}\n{ROLE}"),
    }
}

pub fn for_request(Request { text, kind, name }: &Request) -> Result<String> {
    if text.trim().is_empty() {
        return Err(Error::new(Code::Usage, "the request is empty").hint("say what the skill should do"));
    }
    if text.len() > REQUEST_BYTES {
        let message = format!("a request may hold {} KiB, and this is more", REQUEST_BYTES >> 10);
        return Err(Error::new(Code::Limit, message));
    }
    let named = name.as_ref().map(|name| format!(" named {name}")).unwrap_or_default();
    fit_to_send("request", format!("Write a {kind}{named} for this request:\n\n{}", text.trim()))
}

pub fn for_proposal(proposal: &Proposal) -> Result<String> {
    let Proposal { name, kind, scope, risk, behaviour, weaknesses, tests, .. } = proposal;
    let mut task = format!(
        "Write the {kind} {name}, and keep within its scope.\n\n\
         Scope: {scope}\nRisk class: {risk}\nExpected behaviour: {behaviour}\n"
    );
    task.extend(weaknesses.iter().map(|it| format!("Known weakness: {it}\n")));
    task.extend(
        tests
            .iter()
            .map(|it| format!("\nRequired test\nInput: {}\nExpected output: {}\n", it.input, it.expected)),
    );
    fit_to_send("proposal", task)
}

/// The endpoint may be somebody else's.
fn fit_to_send(what: &str, task: String) -> Result<String> {
    match skill::find_secrets(task.as_bytes()).first() {
        Some(secret) => Err(Error::new(
            Code::Held,
            format!("the {what} holds a secret ({}), so it is not sent", secret.kind),
        )
        .hint("name the variable that holds it instead")),
        None => Ok(task),
    }
}
