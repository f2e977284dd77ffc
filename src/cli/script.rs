//! `soul run`, `soul try` and `soul test`: scripts in the sandbox.

use std::process::ExitCode;

use serde_json::json;
use soul::{
    Code, Error, Result,
    registry::{Availability, Candidate, Gate, TestResult},
    runner::{self, Runner},
    sandbox::limits::INPUT_BYTES,
    shelf::View,
    skill::{Digest, Kind, decode},
};

use super::{
    Context,
    input::piped,
    queue,
    terminal::{self, BAD, GOOD, Page, line, paint},
    verdict,
};

/// Run a live script in the sandbox, or a capability, and print its result
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  soul run slug 'Hello, World'\n  soul run total < order.json")]
pub struct Run {
    /// The script, or a capability's id
    name: String,
    /// Text, or JSON if the script has an input schema [default: stdin]
    #[arg(allow_negative_numbers = true)]
    input: Option<String>,
}

impl Run {
    pub fn run(self, cx: &Context) -> Result<ExitCode> {
        let (runner, input) = (Runner::new(cx.shelf()?, None), or_stdin(self.input)?);
        report(cx, &terminal::working("Running", || runner.run_once(&self.name, &input))?)
    }
}

/// Run a script candidate once and keep the trial for review, or print a playbook candidate
#[derive(clap::Args)]
#[command(after_help = "Example:\n  soul try slug-refinement 'Hello, World'")]
pub struct Try {
    /// The candidate
    id: String,
    /// A script's input [default: stdin], or the text that replaces $ARGUMENTS
    #[arg(allow_negative_numbers = true)]
    input: Option<String>,
}

impl Try {
    pub fn run(self, cx: &Context) -> Result<ExitCode> {
        let candidate = queue::one(&cx.registry()?, &self.id)?;
        if candidate.kind == Kind::Script {
            let input = or_stdin(self.input)?;
            let ran = terminal::working("Running", || Gate::new(&cx.home).trial(&candidate, &input))?;
            return report(cx, &runner::Run::new(candidate.name, candidate.digest, ran));
        }
        cx.output_text(&View::of_candidate(&candidate, &self.input.unwrap_or_default())?)?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Run a script's test afresh; exit 1 if it fails
#[derive(clap::Args)]
pub struct Test {
    /// A candidate, or else a live or flagged script
    name: String,
    /// Test the approved script, even if it has a candidate
    #[arg(long)]
    live: bool,
}

impl Test {
    pub fn run(self, cx: &Context) -> Result<ExitCode> {
        let Some(candidate) = terminal::working("Testing", || self.candidate(cx))? else {
            let (digest, result) =
                terminal::working("Testing", || Runner::new(cx.shelf()?, None).test(&self.name))?;
            return self.report(cx, None, digest, &result);
        };
        let result = candidate.test.as_ref().ok_or_else(|| {
            Error::new(Code::NotFound, format!("`{}` is a playbook, and has no test", candidate.id))
                .hint(format!("`soul try {}` prints what an agent would get", candidate.word()))
        })?;
        let code = self.report(cx, Some(&candidate.id), candidate.digest, result)?;
        if cx.shelf()?.entry(&self.name).is_ok_and(|entry| entry.state == Availability::Flagged) {
            cx.advise(&format!(
                "that was a candidate; `soul test {} --live` tests the flagged script",
                self.name
            ));
        }
        Ok(code)
    }

    fn candidate(&self, cx: &Context) -> Result<Option<Candidate>> {
        let registry = if self.live { None } else { cx.registry_if_any()? };
        match registry.map(|registry| registry.test(&self.name)).transpose() {
            Err(error) if error.code == Code::NotFound => Ok(None),
            found => found,
        }
    }

    fn report(
        &self,
        cx: &Context,
        id: Option<&str>,
        digest: Digest,
        result: &TestResult,
    ) -> Result<ExitCode> {
        let TestResult { passed, failure, printed } = result;
        let data = json!({
            "name": self.name, "id": id, "digest": digest, "passed": passed, "failure": failure, "printed": printed,
        });
        cx.output(&data, |page| {
            Page::of(|page| page.quote(printed)).note();
            let subject = line(id.map_or(self.name.clone(), |id| format!("candidate {id}")));
            match failure {
                None => page.say(format_args!("{subject}: {}", paint(GOOD, "passed"))),
                Some(failure) => {
                    page.say(format_args!("{subject}: {} {}", paint(BAD, "failed:"), line(failure)))
                }
            }
        })?;
        Ok(verdict(*passed))
    }
}

/// At a terminal, no input means none, rather than a wait.
fn or_stdin(input: Option<String>) -> Result<String> {
    if let Some(input) = input {
        return Ok(input);
    }
    let bytes = piped("a script's input", INPUT_BYTES as u64)?.unwrap_or_default();
    let text = decode(&bytes).ok_or_else(|| Error::new(Code::Usage, "standard input is not Unicode text"))?;
    Ok(text.into())
}

fn report(cx: &Context, run: &runner::Run) -> Result<ExitCode> {
    if cx.globals.json {
        return terminal::print_json(run).map(|()| verdict(run.ok));
    }
    Page::of(|page| {
        page.quote(&run.printed);
        if let Some(trouble) = run.trouble() {
            page.error(trouble);
        }
    })
    .note();
    if let Some(output) = run.output.as_ref().filter(|output| !output.is_empty()) {
        terminal::print_text(&format!("{}\n", output.strip_suffix('\n').unwrap_or(output)))?;
    }
    Ok(verdict(run.ok))
}
