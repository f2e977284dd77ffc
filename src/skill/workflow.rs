//! `workflow.yaml`: whole jobs, described for a person. It is only ever text, and nothing in it is run.

use std::{collections::HashSet, fmt};

use serde::{
    Deserialize, Deserializer, Serialize,
    de::{self, SeqAccess, Visitor},
};

use super::{Files, Finding, Level, Name, finding::Findings, from_yaml, frontmatter, text, visible};

/// The file, at the root of a skill, that holds its workflows.
pub const WORKFLOW_FILE: &str = "workflow.yaml";

const VERSION: &str = "1";
const FILE_BYTES: usize = 128 << 10;
/// What one workflow may weigh as JSON, so that a page of them fits a model's context.
const WORKFLOW_BYTES: usize = 8 << 10;
const CAUSE_CHARS: usize = 290;

/// The slips that prose in YAML invites, by the parser's words for them.
const ADVICE: &[(&str, &str)] = &[
    ("cannot start any token", "; indent with spaces, not tabs, and quote text that starts with a backtick"),
    ("mapping values are not allowed", "; put a plain space after each key, and quote text that has a colon"),
    ("invalid type: map", "; quote text that has a colon"),
];

/// One job from start to end. Hidden characters in its text have been made visible.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a workflow, which starts with `name:`")]
pub struct Workflow {
    /// Unique in its file.
    pub name: Name,
    /// The job, in a few words.
    #[serde(deserialize_with = "prose")]
    pub title: String,
    /// What it is for.
    #[serde(deserialize_with = "prose")]
    pub summary: String,
    /// What a person must supply.
    #[serde(default, deserialize_with = "list")]
    pub required_inputs: Vec<String>,
    /// What they may supply.
    #[serde(default, deserialize_with = "list")]
    pub optional_inputs: Vec<String>,
    /// The skills that it needs besides the one that holds it: names, or dotted ids.
    #[serde(default, deserialize_with = "skills")]
    pub skills: Vec<String>,
    /// Whether it needs the model in the user's settings.
    #[serde(default)]
    pub needs_model: bool,
    /// What happens, in order.
    #[serde(default, deserialize_with = "list")]
    pub steps: Vec<String>,
    /// What a person will be asked to agree to.
    #[serde(deserialize_with = "prose")]
    pub approval: String,
    /// What there is at the end.
    #[serde(deserialize_with = "prose")]
    pub result: String,
    /// Where its authority ends.
    #[serde(deserialize_with = "prose")]
    pub boundary: String,
    /// Requests or commands that would start it.
    #[serde(default, deserialize_with = "list")]
    pub examples: Vec<String>,
}

/// Read first and alone, so that a later format is named as that, and not by its first unknown key.
#[derive(Deserialize)]
#[serde(expecting = "`version: 1`, then `workflows:`")]
struct Header {
    version: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Contents {
    #[serde(rename = "version")]
    _version: de::IgnoredAny,
    workflows: Vec<Workflow>,
}

impl Workflow {
    /// The workflows in a file. The error names the cause, and the line if there is one.
    pub fn parse_all(bytes: &[u8]) -> Result<Vec<Self>, String> {
        Self::read(bytes).map_err(|cause| {
            let advice = ADVICE.iter().find(|(symptom, _)| cause.contains(symptom)).map_or("", |it| it.1);
            // The cause may quote any amount of the file.
            format!("{}{advice}", text::shorten(&tidy(&cause), CAUSE_CHARS))
        })
    }

    fn read(bytes: &[u8]) -> Result<Vec<Self>, String> {
        match from_yaml::<Header>(bytes, FILE_BYTES)?.version.as_deref() {
            Some(VERSION) => {}
            Some(other) => return Err(format!("it has version {other}, and this release reads {VERSION}")),
            None => return Err(format!("it has no `version: {VERSION}` line")),
        }
        let Contents { workflows, .. } = from_yaml(bytes, FILE_BYTES)?;
        if workflows.is_empty() {
            return Err("there is nothing under `workflows`".into());
        }
        for (place, workflow) in workflows.iter().enumerate() {
            let name = &workflow.name;
            if workflows[..place].iter().any(|earlier| earlier.name == *name) {
                return Err(format!("two workflows are named `{name}`"));
            }
            if serde_json::to_vec(workflow).expect("a workflow is plain data").len() > WORKFLOW_BYTES {
                return Err(format!(
                    "`{name}` is over {} KiB; move detail to SKILL.md",
                    WORKFLOW_BYTES >> 10
                ));
            }
        }
        Ok(workflows)
    }

    /// The same workflow with none of its words.
    pub(crate) fn blank(self) -> Self {
        let (title, summary, approval, result, boundary) = Default::default();
        let (required_inputs, optional_inputs, steps, examples) = Default::default();
        Self {
            title,
            summary,
            required_inputs,
            optional_inputs,
            steps,
            approval,
            result,
            boundary,
            examples,
            ..self
        }
    }
}

/// Only ever warns: a skill works without its workflows, and may keep another tool's file under this name.
pub(super) fn check(files: &Files, findings: &mut Findings) {
    for file in files.iter().filter(|file| is_named_alike(&file.path)) {
        let message = match (Workflow::parse_all(&file.bytes), file.path == WORKFLOW_FILE) {
            (Err(cause), true) => format!("the guide cannot read it: {cause}"),
            (Ok(_), false) => format!("the guide reads it only if it is named `{WORKFLOW_FILE}`"),
            _ => continue,
        };
        let line = frontmatter::line_named_in(&message);
        findings.push(Finding::new(Level::Warning, "workflow", message).at(&file.path, line));
    }
}

fn is_named_alike(path: &str) -> bool {
    [WORKFLOW_FILE, "workflow.yml", "workflows.yaml", "workflows.yml"]
        .iter()
        .any(|name| name.eq_ignore_ascii_case(path))
}

/// A YAML escape can spell a character that no check of the file's bytes has seen.
fn tidy(text: &str) -> String {
    visible(text.trim()).into()
}

/// Text that is not blank, on one line.
fn prose<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    struct Prose;

    impl Visitor<'_> for Prose {
        type Value = String;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("some text")
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<String, E> {
            Some(tidy(&text::one_line(text)))
                .filter(|it| !it.is_empty())
                .ok_or_else(|| E::custom("it is blank"))
        }
    }

    deserializer.deserialize_str(Prose)
}

/// A list of texts. One text stands for a list of one, and nothing for an empty list.
fn list<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    struct List;

    impl<'de> Visitor<'de> for List {
        type Value = Vec<String>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list of texts")
        }

        fn visit_unit<E>(self) -> Result<Self::Value, E> {
            Ok(Vec::new())
        }

        fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
            Ok(vec![text.into()])
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
            std::iter::from_fn(|| items.next_element().transpose()).collect()
        }
    }

    let items = deserializer.deserialize_any(List)?;
    Ok(items.iter().map(|item| tidy(item)).filter(|item| !item.is_empty()).collect())
}

/// As in frontmatter, commas or spaces may stand between the names.
fn skills<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let (written, mut seen) = (list(deserializer)?.join(" ").replace(',', " "), HashSet::new());
    let checked = |name: &str| match name.split('.').all(|part| part.parse::<Name>().is_ok()) {
        true => Ok(name.into()),
        false => Err(de::Error::custom(format!("`{name}` in `skills` is neither a name nor a dotted id"))),
    };
    written.split_whitespace().filter(|name| seen.insert(*name)).map(checked).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "version: 1
workflows:
  - name: ship
    title: Ship 1.10
    summary: Puts it out.
    skills: [notes, files.inspect]
    steps: [Tag it.]
    approval: None.
    result: A release.
    boundary: Staging only.
";

    fn parse(text: &str) -> Result<Vec<Workflow>, String> {
        Workflow::parse_all(text.as_bytes())
    }

    #[test]
    fn a_file_as_people_save_it_reads_as_a_clean_one() {
        let clean = parse(CLEAN).unwrap();
        assert_eq!(clean[0].skills, ["notes", "files.inspect"]);
        for variant in [
            format!("\u{FEFF}---\n# Ours\n{}", CLEAN.replace('\n', "  \r\n")),
            format!("{CLEAN}    examples:\n    required_inputs: []\n"),
            CLEAN.replace("[notes, files.inspect]", "notes, files.inspect notes"),
            CLEAN.replace("[Tag it.]", "Tag it."),
            CLEAN.replace("version: 1", "version: '1'"),
            CLEAN.replace("Puts it out.", "|\n      Puts it\n      out."),
        ] {
            assert_eq!(parse(&variant).as_ref(), Ok(&clean), "{variant}");
        }
        let wide: Vec<u8> = format!("\u{FEFF}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(Workflow::parse_all(&wide), Ok(clean));
    }

    #[test]
    fn a_mistake_is_named() {
        let again = CLEAN.split_once("workflows:\n").unwrap().1;
        for (text, cause) in [
            (String::new(), "no `version: 1`"),
            ("version: 2\nflows: 7".into(), "version 2"),
            ("version: 1\nworkflows:".into(), "nothing under"),
            (format!("{CLEAN}{again}"), "two workflows are named `ship`"),
            (CLEAN.replace("  - name", "\t- name"), "not tabs"),
            (CLEAN.replace("Tag it.", "First: tag it."), "quote text that has a colon"),
            (CLEAN.replace("steps", "stpes"), "unknown field `stpes`"),
            (CLEAN.replace("    boundary: Staging only.\n", ""), "missing field `boundary`"),
            (CLEAN.replace("None.", ""), "approval: it is blank at line 8"),
            (CLEAN.replace("notes", "../notes"), "`../notes` in `skills`"),
            (CLEAN.replace("Tag it.", &"x".repeat(WORKFLOW_BYTES)), "over 8 KiB"),
            ("#".repeat(FILE_BYTES + 1), "larger than"),
        ] {
            let error = parse(&text).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }

    #[test]
    fn an_escape_hides_nothing() {
        let text = CLEAN.replace("None.", r#""a\u202Eb""#).replace("Tag it.", r#""\e[2J\U000E0041""#);
        let workflow = parse(&text).unwrap().remove(0);
        assert!(!format!("{}{}", workflow.approval, workflow.steps[0]).contains([
            '\u{202E}',
            '\x1b',
            '\u{E0041}'
        ]));
    }
}
