//! `soul build` and `soul author`: having the user's model write a candidate.

use std::process::ExitCode;

use soul::{
    Registry, Result,
    registry::Candidate,
    skill::Kind,
    studio::{self, Model, Progress, Request},
};

use super::{Context, render, terminal};

const EXAMPLES: &str = "Examples:
  soul author \"Roll back a failed deploy with Helm\"
  soul author --script --name slugify \"Turn a title into a URL slug\"";

/// Have your model write the Beta of a scoped proposal
#[derive(clap::Args)]
#[command(after_help = "Example:\n  soul build slugify")]
pub struct Build {
    /// The proposal
    id: String,
}

/// Have your model write a candidate from a sentence
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Author {
    /// What the skill should do
    request: String,
    /// Write a script with its test, rather than a playbook
    #[arg(long)]
    script: bool,
    /// The skill's name [default: the model picks one]
    #[arg(long)]
    name: Option<String>,
}

impl Build {
    pub fn run(self, cx: &Context) -> Result<ExitCode> {
        generate(cx, |registry, model, progress| studio::build(registry, model, &self.id, progress))
    }
}

impl Author {
    pub fn run(self, cx: &Context) -> Result<ExitCode> {
        let request = Request {
            text: self.request,
            kind: if self.script { Kind::Script } else { Kind::Playbook },
            name: self.name.map(|name| name.parse()).transpose()?,
        };
        generate(cx, |registry, model, progress| studio::author(registry, model, &request, progress))
    }
}

fn generate(
    cx: &Context,
    work: impl FnOnce(&Registry, &Model, &mut dyn FnMut(Progress)) -> Result<Candidate>,
) -> Result<ExitCode> {
    let (registry, model) = (cx.registry()?, Model::require(&cx.home)?);
    let candidate =
        terminal::working_in_stages(|stage| work(&registry, &model, &mut |it| stage(it.to_string())))?;
    cx.output(&candidate, |page| render::candidate(cx, page, &candidate))?;
    let (passed, id) = (!studio::has_failed(&candidate), candidate.word());
    cx.advise(&match passed {
        true => format!("it is not live until a person approves it; read it with `soul show {id}`"),
        false => format!(
            "it failed its checks, and is kept: correct its files, or drop it with `soul reject {id}`"
        ),
    });
    Ok(super::verdict(passed))
}
