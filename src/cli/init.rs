//! `soul init`, and the first steps that follow it.

use std::path::{Path, PathBuf};

use serde_json::json;
use soul::{
    Code, Registry, Result,
    registry::{Action, Ci, CiFile, Founder, Initialised},
    skill::{Name, State},
};

use super::{
    Context, queue,
    terminal::{self, Page, count, line},
};

/// Start a registry, and queue the skills that are already in it
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  soul init my-skills --examples\n  soul -g init")]
pub struct Init {
    /// The folder, which is made if need be [default: the working folder]
    dir: Option<PathBuf>,
    /// Lay out example candidates
    #[arg(long)]
    examples: bool,
    /// Your name in the policy [default: your name in git, or your login]
    #[arg(long)]
    name: Option<Name>,
    /// Also write the job that checks pull requests
    #[arg(long, value_name = "FORGE")]
    ci: Option<Ci>,
}

impl Init {
    pub fn run(self, cx: &Context) -> Result<()> {
        let dir = self.dir.or(cx.named_dir()?).unwrap_or(".".into());
        let (registry, done) = start(cx, &dir, self.name, self.examples)?;
        let ci = self.ci.map(|ci| registry.write_ci(ci)).transpose()?.unwrap_or_default();
        let steps = next_steps(&cx.pointing_at(&registry), &registry)?;
        let Initialised { created, registry: id, events } = &done;
        let path = registry.root().to_string_lossy();
        let data = json!({ "path": path, "created": created, "registry": id, "events": events, "next": steps, "ci": ci });
        cx.output(&data, |page| {
            describe(page, &registry, &done);
            for CiFile { path, written } in &ci {
                let verb = if *written { "wrote" } else { "left the existing" };
                page.say(format_args!("{verb} {}", path.display()));
            }
        })?;
        if let Some(job) = ci.first() {
            cx.advise(&format!("follow the comments at the top of {}, and commit it", job.path.display()));
        }
        cx.note(|page| list_steps(page, &steps));
        Ok(())
    }
}

/// Makes `dir` a registry unless it is one. The approval key, if there is one, founds its policy.
pub fn start(
    cx: &Context,
    dir: &Path,
    name: Option<Name>,
    examples: bool,
) -> Result<(Registry, Initialised)> {
    let founder = cx.signer_if_any()?.map(|signer| Founder { key: signer.key().clone(), name });
    terminal::working("Starting the registry", || Registry::init(dir, &cx.home, founder.as_ref(), examples))
}

/// What [`start`] did.
pub fn describe(page: &mut Page, registry: &Registry, done: &Initialised) {
    let verb = if done.created { "started a" } else { "found a" };
    page.say(format_args!("{verb} registry at {}", line(registry.root().display())));
    if let Some(id) = done.registry {
        page.say(format_args!("its id is {id}"));
    }
    match done.events.iter().filter(|event| event.event == Action::Draft).count() {
        0 => {}
        drafts => page.say(format_args!("queued {}", count(drafts, "candidate"))),
    }
}

/// The exact commands that lead from here to a live skill, with or without a terminal.
pub fn next_steps(cx: &Context, registry: &Registry) -> Result<Vec<String>> {
    let (at_terminal, mut steps) = (terminal::is_interactive(), Vec::new());
    if registry.policy().is_err_and(|error| error.code == Code::Untrusted) {
        return Ok(vec![cx.command("status")]);
    }
    if cx.signer_if_any()?.is_none() {
        steps.push(if at_terminal { "key new" } else { "key new --no-passphrase" }.to_owned());
    }
    let queue = queue::all(registry)?;
    let ready: Vec<_> = queue.iter().filter(|it| it.state == State::Ready).collect();
    steps.extend(match ready.as_slice() {
        [] if queue.is_empty() => vec!["new my-skill".into()],
        [] => vec!["status".into()],
        _ if at_terminal => vec!["review".into(), "active".into()],
        [only] => vec![
            format!("show {}", only.word()),
            format!("approve {} --yes", queue::pinned(only)),
            "active".into(),
        ],
        _ => vec!["list".into(), "approve --all --yes".into(), "active".into()],
    });
    Ok(steps.iter().map(|step| cx.command(step)).collect())
}

/// [`next_steps`], one indented command a line.
pub fn list_steps(page: &mut Page, steps: &[String]) {
    page.say("\nNext:");
    steps.iter().for_each(|step| page.say(format_args!("  {}", line(step))));
}
