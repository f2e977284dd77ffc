//! The fields that a model fills in, and the files that Soul makes of them.
//!
//! The model never writes frontmatter, so it cannot break it, or claim a name, a provenance or tools there.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::{
    Code, Error, Result,
    registry::Submission,
    sandbox::TEST_FILE,
    skill::{Kind, Name, SCRIPT_FILE},
};

/// A field, and what the model is told of it.
type Field = (&'static str, &'static str);

const NAME: Field = ("name", "Two or three lower-case words, joined by hyphens");
const DESCRIPTION: Field = ("description", "One or two sentences: what it does, and when to use it");
const PLAYBOOK: &[Field] =
    &[DESCRIPTION, ("instructions", "The steps to follow, in Markdown, with no frontmatter")];
const SCRIPT: &[Field] = &[
    DESCRIPTION,
    ("instructions", "What the script takes and returns, in Markdown, with no frontmatter"),
    ("input_schema", "Empty if the input is plain text. Else the input's JSON Schema, as JSON text"),
    ("script", "The Rhai code of skill.rhai, with fn run(input), and no code fence"),
    ("test", "The Rhai code of test.rhai, with fn test(), and no code fence"),
];

/// A reply that fits [`Written::schema`], which decides the fields that are there.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Written {
    name: String,
    description: String,
    instructions: String,
    input_schema: String,
    script: Option<String>,
    test: Option<String>,
}

impl Written {
    /// Flat, and all text: the kind of schema that every endpoint can enforce.
    pub fn schema(kind: Kind, with_name: bool) -> Value {
        let of_kind = if kind == Kind::Script { SCRIPT } else { PLAYBOOK };
        let fields = with_name.then_some(&NAME).into_iter().chain(of_kind);
        let properties: Map<_, _> = fields
            .map(|&(field, about)| (field.into(), json!({ "type": "string", "description": about })))
            .collect();
        let required = Vec::from_iter(properties.keys());
        json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
    }

    /// The name that the model picked.
    pub fn name(&self) -> Result<Name> {
        Name::slug(&crate::skill::mask_secrets(&self.name)).ok_or_else(|| {
            Error::new(Code::BadReply, "the model gave the skill no name").hint("choose one with --name")
        })
    }

    fn ensure_complete(&self) -> Result<()> {
        let empty = if self.description.trim().is_empty() {
            "description"
        } else if self.script.is_none() && self.instructions.trim().is_empty() {
            "instructions"
        } else {
            return Ok(());
        };
        Err(Error::new(Code::BadReply, format!("the model left the {empty} empty"))
            .hint("try again, or set a more capable model"))
    }

    pub fn into_submission(self, name: &Name) -> Result<Submission> {
        self.ensure_complete()?;
        let description = self.description.split_whitespace().collect::<Vec<_>>().join(" ");
        let mut frontmatter = json!({ "name": name, "description": description });
        if !self.input_schema.trim().is_empty() {
            // What is no schema stays as text, for the checks to warn of.
            let schema = serde_json::from_str(&self.input_schema).ok().filter(Value::is_object);
            frontmatter["input"] = schema.unwrap_or(self.input_schema.into());
        }
        let frontmatter = serde_yaml::to_string(&frontmatter).expect("JSON is plain data");
        let file =
            |(path, code): (&str, Option<String>)| Some((path.into(), format!("{}\n", code?.trim()).into()));
        Ok(Submission {
            name: name.to_string(),
            content: format!("---\n{frontmatter}---\n\n{}\n", self.instructions.trim()),
            files: [(SCRIPT_FILE, self.script), (TEST_FILE, self.test)]
                .into_iter()
                .filter_map(file)
                .collect(),
        })
    }
}
