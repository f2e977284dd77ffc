//! Writing a procedure down as a `SKILL.md`. A model may word it, but the commands and evidence are Soul's.

use serde::Deserialize;

use super::Procedure;
use crate::skill::visible_line;

/// The longest piece of prose, in characters.
const PROSE_CHARS: usize = 500;

/// The words around a procedure's commands.
#[derive(Clone, Debug, Deserialize)]
pub struct Prose {
    /// What the procedure does, and when to use it.
    pub description: String,
    /// What each step is for.
    pub steps: Vec<String>,
}

impl Prose {
    /// What can be said without a model.
    pub(super) fn plain(Procedure { actions, .. }: &Procedure) -> Self {
        Self {
            description: format!(
                "Runs {}. Use when a task calls for these steps in this order.",
                actions.join(", then ")
            ),
            steps: actions.iter().map(|action| format!("Run {action}.")).collect(),
        }
    }

    /// Asks `model`, which sees the scrubbed commands and nothing else.
    #[cfg(feature = "http")]
    pub fn by(model: &crate::studio::Model, procedure: &Procedure) -> crate::Result<Self> {
        const SYSTEM: &str = "You describe a procedure of shell commands for a playbook that an agent follows. \
            Reply in JSON. `description` is two sentences: what the procedure achieves, then \"Use when\" and the \
            occasion. `steps` has one short imperative sentence for each command, in order, saying what it is for. \
            Write plain prose, with no commands, code or links. Words in angle brackets are parameters.";
        let count = procedure.commands.len();
        let text = serde_json::json!({ "type": "string", "minLength": 1 });
        let schema = serde_json::json!({
            "type": "object",
            "properties": {
                "description": text,
                "steps": { "type": "array", "items": text, "minItems": count, "maxItems": count },
            },
            "required": ["description", "steps"],
            "additionalProperties": false,
        });
        model.ask(SYSTEM, &procedure.commands.join("\n"), &schema, &mut |_| {})
    }
}

/// Prose on one line, with nothing that could open code, a link or a tag.
fn inert(prose: &str) -> String {
    let line = prose.split_whitespace().collect::<Vec<_>>().join(" ");
    visible_line(&line).chars().filter(|it| !"`~<>[]$".contains(*it)).take(PROSE_CHARS).collect()
}

pub fn text(procedure: &Procedure, prose: &Prose) -> String {
    let Procedure { name, commands, parameters, conversations, runs, first, last, .. } = procedure;
    let frontmatter = serde_yaml::Mapping::from_iter([
        ("name".into(), name.as_str().into()),
        ("description".into(), inert(&prose.description).into()),
    ]);
    let frontmatter = serde_yaml::to_string(&frontmatter).expect("text is plain data");
    let mut text = format!("---\n{frontmatter}---\n\n# {name}\n\n");
    if !parameters.is_empty() {
        text += "## Parameters\n\nThese varied, or were not kept. Take them from the task, or ask.\n\n";
        text.extend(parameters.iter().map(|name| format!("- `<{name}>`\n")));
        text += "\n";
    }
    text += "## Steps\n\nIf a step fails, fix the cause before you go on.\n\n";
    for (index, command) in commands.iter().enumerate() {
        let label = format!("{}. ", index + 1);
        let (words, indent) =
            (inert(prose.steps.get(index).map_or("", String::as_str)), " ".repeat(label.len()));
        text += &format!("{label}{words}\n\n{indent}```sh\n{indent}{command}\n{indent}```\n\n");
    }
    let period =
        first.zip(*last).map(|(first, last)| format!(", from {first} to {last}")).unwrap_or_default();
    text + &*format!(
        "## Evidence\n\nThese {} steps succeeded in this order {runs} times, in {conversations} conversations{period}.\n\
         File edits and changes of folder between them are not shown.\n",
        commands.len()
    )
}
