//! Running live skills, on the record: a script's signed and tested bytes in the sandbox, or a capability.

use serde::Serialize;
use serde_json::Value;

#[cfg(feature = "capabilities")]
use crate::capability::{Native, Stop};
use crate::{
    Code, Error, Result, Shelf,
    outcomes::{self, Outcomes},
    registry::{Gate, Skill, TestResult},
    sandbox::{Failure, Outcome, Ran},
    shelf::{Toolsets, Warm},
    skill::{Digest, Kind, Name},
};

/// Runs one shelf's scripts. Keep it between runs: it holds a warm worker, and the verified skills.
pub struct Runner {
    shelf: Shelf,
    toolsets: Option<Toolsets>,
    /// Scripts whose test has passed.
    cleared: Warm,
    gate: Gate,
    outcomes: Outcomes,
}

/// One run of a script. Exactly one of `output`, `refused` and `failure` is there.
#[derive(Clone, Debug, Serialize)]
pub struct Run {
    /// The skill.
    pub name: Name,
    /// The revision that ran.
    pub digest: Digest,
    /// Whether it returned.
    pub ok: bool,
    /// What it returned, as text.
    pub output: Option<String>,
    /// The same, as data.
    pub value: Value,
    /// Why its input was not accepted.
    pub refused: Option<String>,
    /// The rule that a capability refused it by.
    pub rule: Option<&'static str>,
    /// Why it failed.
    pub failure: Option<Failure>,
    /// What it printed.
    pub printed: String,
}

impl Run {
    /// Puts a name to what the sandbox reported.
    pub fn new(name: Name, digest: Digest, Ran { outcome, printed }: Ran) -> Self {
        let (output, value, refused, rule, failure) = Default::default();
        let run = Self { name, digest, ok: false, output, value, refused, rule, failure, printed };
        match outcome {
            Outcome::Returned { text, json } => {
                // What nests too deeply to be read back is still there as text.
                Self {
                    ok: true,
                    output: Some(text),
                    value: serde_json::from_str(&json).unwrap_or_default(),
                    ..run
                }
            }
            Outcome::Refused(why) => Self { refused: Some(why), ..run },
            Outcome::Failed(failure) => Self { failure: Some(failure), ..run },
        }
    }

    /// Why there is no output, in a sentence.
    pub fn trouble(&self) -> Option<String> {
        let refused = self.refused.as_ref().map(|why| format!("`{}` did not run: {why}", self.name));
        refused.or_else(|| self.failure.as_ref().map(|failure| format!("`{}` failed: {failure}", self.name)))
    }
}

impl Runner {
    /// With `toolsets`, it runs only what an agent that has those is offered.
    pub fn new(shelf: Shelf, toolsets: Option<Toolsets>) -> Self {
        let (gate, outcomes) = (Gate::new(shelf.home()), Outcomes::new(shelf.home()));
        Self { shelf, toolsets, cleared: Warm::default(), gate, outcomes }
    }

    /// [`Runner::run`] for a program that runs one script: the worker starts while the script is verified.
    pub fn run_once(self, name: &str, input: &str) -> Result<Run> {
        // A dotted id is a capability's.
        if !name.contains('.') {
            self.gate.sandbox().start_early();
        }
        self.run(name, input)
    }

    /// Runs the live script or capability `name`, and records how it went. Its own failure is no `Err`.
    pub fn run(&self, name: &str, input: &str) -> Result<Run> {
        #[cfg(feature = "capabilities")]
        if let Some(native) = Native::named(name) {
            return self.call(native, input);
        }
        let skill = self.cleared.get(&self.shelf, name, || self.clear(name))?;
        let ran = self.gate.sandbox().run(skill.files(), skill.meta().input.as_deref(), input)?;
        Ok(self.recorded(&skill, ran))
    }

    #[cfg(feature = "capabilities")]
    fn call(&self, native: &Native, input: &str) -> Result<Run> {
        let skill = self.shelf.get(native.contract.id)?;
        let (outcome, rule) = match native.call(input, self.shelf.home())? {
            Ok(value) => (Outcome::Returned { text: format!("{value:#}"), json: value.to_string() }, None),
            Err(stop @ Stop::Refused { rule, .. }) => (Outcome::Refused(stop.to_string()), Some(rule.name)),
            Err(Stop::Failed(message)) => {
                let (file, line, limit, transient) = Default::default();
                (Outcome::Failed(Failure { message, file, line, limit, transient }), None)
            }
        };
        Ok(Run { rule, ..self.recorded(&skill, Ran { outcome, printed: String::new() }) })
    }

    fn recorded(&self, skill: &Skill, ran: Ran) -> Run {
        let name = &skill.entry().name;
        let outcome = match ran.outcome {
            Outcome::Returned { .. } => Some(outcomes::Outcome::Success),
            Outcome::Failed(_) => Some(outcomes::Outcome::Failure),
            // That is the caller's mistake.
            Outcome::Refused(_) => None,
        };
        if let Some(Err(error)) = outcome.map(|outcome| self.outcomes.record(skill.entry(), outcome)) {
            tracing::warn!("this run of `{name}` was not recorded: {error}");
        }
        Run::new(name.clone(), skill.digest(), ran)
    }

    /// Tests the live or flagged script `name` afresh, and returns its digest too.
    pub fn test(&self, name: &str) -> Result<(Digest, TestResult)> {
        let skill = self.script(&self.shelf.ignoring_flags(), name)?;
        Ok((skill.digest(), self.test_and_follow(&skill)?))
    }

    /// The script `name`, once its test has passed here.
    fn clear(&self, name: &str) -> Result<Skill> {
        let skill = self.script(&self.shelf, name)?;
        if self.gate.has_passed(&skill)? {
            return Ok(skill);
        }
        match self.test_and_follow(&skill)?.failure {
            None => Ok(skill),
            Some(failure) => {
                Err(Error::new(Code::Inactive, format!("`{name}` fails its test on this machine: {failure}"))
                    .hint(format!("it can run once `soul test {name}` passes")))
            }
        }
    }

    fn script(&self, shelf: &Shelf, name: &str) -> Result<Skill> {
        let skill = match &self.toolsets {
            Some(toolsets) => shelf.get_offered(name, toolsets)?,
            None => shelf.get(name)?,
        };
        let kind = match skill.entry().kind {
            Kind::Script => return Ok(skill),
            Kind::Playbook => "playbook",
            Kind::Native => "capability",
        };
        Err(Error::new(Code::NotFound, format!("`{name}` is a {kind}, and has no script to run"))
            .hint(format!("read it with `soul view {name}`")))
    }

    /// A flag changes what is live, and the agent folders must not wait for a watcher.
    fn test_and_follow(&self, skill: &Skill) -> Result<TestResult> {
        #[cfg(feature = "export")]
        let follower = crate::export::Follower::start(self.shelf.home())?;
        let result = self.gate.test_live(skill);
        #[cfg(feature = "export")]
        for (path, synced) in follower.catch_up() {
            if let Err(error) = synced {
                tracing::warn!("{} was not updated: {error}", path.display());
            }
        }
        result
    }
}
