//! What a capability promises, and the two ways in which a call can end without a result.

use std::fmt::{self, Display, Write};

use serde::Serialize;
use serde_json::Value;

use super::Native;
use crate::{Error, registry::Risk, skill};

/// One capability's promise. A call gives the result, or is refused by one of the rules.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Contract {
    /// Its stable, dotted id.
    pub id: &'static str,
    /// What it does, with its bounds.
    pub description: &'static str,
    /// The harm that a misuse could do.
    pub risk: Risk,
    /// Whether it changes anything.
    pub writes: bool,
    /// Whether it talks to other machines.
    pub uses_network: bool,
    /// What a call gives.
    pub result: &'static str,
    /// What it refuses, besides input that does not fit its schema.
    pub rules: &'static [Rule],
    /// An input.
    pub example: &'static str,
}

/// One thing that a capability will not do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Rule {
    /// The stable name that a refusal gives.
    pub name: &'static str,
    /// The rule, as a sentence.
    pub text: &'static str,
    #[serde(skip)]
    asked_by: &'static [&'static str],
}

/// Why a call gave no result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The call breaks a rule. That is the caller's doing, and is not on the capability's record.
    Refused {
        /// The rule.
        rule: Rule,
        /// What about this call breaks it.
        detail: String,
    },
    /// The call was allowed, and did not work.
    Failed(String),
}

impl Rule {
    /// The rule that every capability has.
    pub const INPUT: Self = Self::new("input", "The input fits the schema.");

    pub(super) const fn new(name: &'static str, text: &'static str) -> Self {
        Self { name, text, asked_by: &[] }
    }

    /// Names fields and actions that the schema lacks because of this rule, so that trying one cites it.
    pub(super) const fn asked_by(self, words: &'static [&'static str]) -> Self {
        Self { asked_by: words, ..self }
    }

    pub(super) fn refuse(self, detail: impl Display) -> Stop {
        Stop::Refused { rule: self, detail: quotable(detail) }
    }
}

impl Stop {
    pub(super) fn failed(cause: impl Display) -> Self {
        Self::Failed(quotable(cause))
    }
}

/// A cause may quote the input, which can be long or hold a secret.
fn quotable(text: impl Display) -> String {
    const CHARS: usize = 600;
    skill::mask_secrets(&text.to_string()).chars().take(CHARS).collect()
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::failed(error)
    }
}

impl Display for Stop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Refused { rule, detail } => write!(f, "{detail}. Rule `{}`: {}", rule.name, rule.text),
            Self::Failed(cause) => f.write_str(cause),
        }
    }
}

impl Contract {
    /// The refusal for input that does not fit the schema, by the rule that it asks to break if there is one.
    pub(super) fn refuse_input(&self, input: &Value, cause: impl Display) -> Stop {
        let asks_for = |word: &&str| input.get(word).is_some() || input["action"] == *word;
        self.rules
            .iter()
            .find(|rule| rule.asked_by.iter().any(asks_for))
            .unwrap_or(&Rule::INPUT)
            .refuse(cause)
    }
}

impl Native {
    /// The contract as the skill's `SKILL.md`.
    pub fn document(&self) -> String {
        let Contract { id, description, risk, result, rules, example, .. } = self.contract;
        let mut text = format!(
            "# {id}\n\n{description}\n\nRisk: {risk}. A person grants it with `{}`.\n\n## Input\n\n\
             `soul run {id} '{example}'`, or the MCP tool `{}`.\n\n```json\n{:#}\n```\n\n\
             ## Result\n\n{result}\n\n## Rules\n\nA call that breaks one is refused, by name.\n\n",
            self.grant_command(),
            self.tool_name(),
            Value::Object(self.schema()),
        );
        for Rule { name, text: rule, .. } in rules.iter().chain([&Rule::INPUT]) {
            writeln!(text, "- `{name}`: {rule}").expect("a string takes any text");
        }
        text
    }

    /// Its name as an MCP tool. Models' APIs allow no dot in one.
    pub fn tool_name(&self) -> String {
        self.contract.id.replace('.', "_")
    }
}
