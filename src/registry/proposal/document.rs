//! The text of a proposal: reading it, writing it, and what is wrong with it.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    Code, Error, Result,
    skill::{self, File, Files, Finding, Kind, Level, Name, Provenance, mask_secrets},
};

const VERSION: u32 = 1;

/// A capability that is missing, and what a skill must do to supply it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Proposal {
    /// The name that the skill would have.
    pub name: Name,
    /// Playbook or script.
    pub kind: Kind,
    /// What it covers, and where it stops.
    pub scope: String,
    /// The harm that a wrong result could do.
    pub risk: Risk,
    /// What it must do.
    pub behaviour: String,
    /// What it is known not to handle.
    #[serde(default)]
    pub weaknesses: Vec<String>,
    /// What it must pass.
    pub tests: Vec<RequiredTest>,
}

/// A risk class. It informs the reviewer and permits nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "mcp", derive(rmcp::schemars::JsonSchema), schemars(crate = "rmcp::schemars", inline))]
#[serde(rename_all = "kebab-case")]
pub enum Risk {
    /// A wrong result is noticed and costs little.
    Low,
    /// A wrong result costs work to undo.
    Medium,
    /// A wrong result may not be undone.
    High,
}

impl fmt::Display for Risk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One case that the skill must get right.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RequiredTest {
    /// What it is given.
    pub input: String,
    /// What it must give.
    pub expected: String,
}

/// The file. Its fields are spelled out, since `flatten` would refuse `expected: 4` as text.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored {
    version: Option<u32>,
    #[serde(default)]
    provenance: Provenance,
    name: Option<Name>,
    kind: Kind,
    scope: String,
    risk: Risk,
    #[serde(alias = "behavior")]
    behaviour: String,
    #[serde(default)]
    weaknesses: Vec<String>,
    tests: Vec<RequiredTest>,
}

impl Proposal {
    /// The most that a proposal's file may weigh.
    pub const MAX_BYTES: usize = 64 << 10;
    /// The most required tests that it may have.
    pub const MAX_TESTS: usize = 50;

    /// Reads the proposal for `name` from YAML or JSON, which need not repeat the name.
    pub fn parse(name: &Name, bytes: &[u8]) -> Result<Self> {
        Ok(read(name, bytes)?.0)
    }

    pub(super) fn to_text(&self, provenance: Provenance) -> String {
        let Self { name, kind, scope, risk, behaviour, weaknesses, tests } = self.clone();
        let (version, name) = (Some(VERSION), Some(name));
        let stored = Stored { version, provenance, name, kind, scope, risk, behaviour, weaknesses, tests };
        serde_yaml::to_string(&stored).expect("a proposal is plain data")
    }

    pub(super) fn template(name: &Name) -> String {
        include_str!("template.yaml").replace("{name}", name)
    }

    /// The same, fit to be shown.
    pub(super) fn masked(mut self) -> Self {
        self.texts().for_each(|text| *text = mask_secrets(text).into_owned());
        self
    }

    fn texts(&mut self) -> impl Iterator<Item = &mut String> {
        let tests = self.tests.iter_mut().flat_map(|test| [&mut test.input, &mut test.expected]);
        [&mut self.scope, &mut self.behaviour].into_iter().chain(&mut self.weaknesses).chain(tests)
    }

    fn gaps(&self) -> Vec<Finding> {
        let has_test = self.tests.iter().any(|it| !it.input.is_empty() || !it.expected.is_empty());
        let fields = [
            (self.scope.trim().is_empty(), "`scope` is empty"),
            (self.behaviour.trim().is_empty(), "`behaviour` is empty"),
            (!has_test, "`tests` needs at least one input with its expected output"),
        ];
        let gaps = fields.into_iter().filter(|(is_gap, _)| *is_gap);
        gaps.map(|(_, message)| Finding::new(Level::Error, "incomplete", message)).collect()
    }
}

pub fn read(name: &Name, bytes: &[u8]) -> Result<(Proposal, Provenance)> {
    #[derive(Deserialize)]
    struct Header {
        version: Option<u32>,
    }
    let over = |what: String| Err(Error::new(Code::Limit, format!("a proposal may have {what}")));
    let unreadable = |cause: String| {
        Error::new(Code::Blocked, format!("the proposal cannot be read: {}", mask_secrets(&cause)))
    };
    if bytes.len() > Proposal::MAX_BYTES {
        return over(format!("{} KiB", Proposal::MAX_BYTES >> 10));
    }
    let Header { version } = skill::from_yaml(bytes, Proposal::MAX_BYTES).map_err(unreadable)?;
    if let Some(version) = version.filter(|&version| version != VERSION) {
        return Err(unreadable(format!("it has version {version}, and this Soul reads {VERSION}")));
    }
    let Stored { provenance, name: written, kind, scope, risk, behaviour, weaknesses, tests, .. } =
        skill::from_yaml(bytes, Proposal::MAX_BYTES).map_err(unreadable)?;
    if let Some(other) = written.filter(|it| it != name) {
        return Err(unreadable(format!("it says `name: {other}`, but is for `{name}`")));
    }
    if tests.len() > Proposal::MAX_TESTS {
        return over(format!("{} required tests", Proposal::MAX_TESTS));
    }
    Ok((Proposal { name: name.clone(), kind, scope, risk, behaviour, weaknesses, tests }, provenance))
}

/// What a proposal's file says, if it can be read, and its findings, worst first.
pub fn inspect(name: &Name, bytes: &[u8]) -> (Option<(Proposal, Provenance)>, Vec<Finding>) {
    let mut findings = holds(bytes);
    let content = match read(name, bytes) {
        Ok((proposal, provenance)) => {
            // An escape such as `"\u202E"` puts in a value what the file's bytes do not have.
            let values: Vec<_> = proposal.clone().texts().map(|text| text.clone()).collect();
            let mut unescaped = holds(values.join("\n").as_bytes());
            unescaped.retain(|it| findings.iter().all(|known| known.code != it.code));
            findings.extend(unescaped.into_iter().map(|it| Finding { line: None, file: None, ..it }));
            findings.splice(..0, proposal.gaps());
            Some((proposal, provenance))
        }
        Err(error) => {
            let code = if error.code == Code::Limit { "limit" } else { "proposal" };
            findings.insert(0, Finding::new(Level::Error, code, error.message));
            None
        }
    };
    (content, findings)
}

/// Secrets and hidden text, found as in any file of a skill.
fn holds(bytes: &[u8]) -> Vec<Finding> {
    let files = Files::from_iter([File::new("proposal", bytes)]);
    let mut findings = skill::inspect(&files.into(), "proposal").findings;
    findings.retain(|it| it.level == Level::Hold);
    findings
}
