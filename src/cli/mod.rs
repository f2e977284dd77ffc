//! The command line: parse, call the library, render.
//!
//! A command is a clap `Args` struct with `fn run(self, &Context)`, which returns a `Result` of `()`
//! or of an exit code. Its first doc line is its summary. To add one, list it in `commands!` below,
//! and in `run_and_follow` if it can change what is live.

mod add;
mod approve;
mod approvers;
mod check;
mod completions;
mod config;
mod confirm;
mod connect;
mod context;
mod detach;
mod distill;
mod doctor;
mod draft;
mod exit;
mod grant;
mod guide;
mod hook;
mod init;
mod input;
mod inventory;
mod invocation;
mod key;
mod list;
mod log;
mod man;
mod mcp;
mod new;
mod pause;
mod prompt;
mod proposal;
mod pull;
mod pull_request;
mod queue;
mod reject;
mod render;
mod retire;
mod reverse;
mod review;
mod sarif;
mod script;
mod search;
mod service;
mod show;
mod stats;
mod status;
mod studio;
mod subscribe;
mod summary;
mod sync;
mod terminal;
mod toolsets;
mod trust;
mod ui;
mod up;
mod update;
mod verify;
mod view;
mod watch;

use std::process::{ExitCode, Termination};

use clap::{CommandFactory, FromArgMatches, Parser};
use soul::Result;

use self::{
    context::{Context, Globals},
    exit::{fail, misused, verdict},
    terminal::{HEADING, STRONG, paint},
};

/// Declares the commands, in the groups and the order of `soul --help`.
macro_rules! commands {
    ($($group:literal { $($name:ident($args:ty),)* })*) => {
        #[derive(clap::Subcommand)]
        #[command(defer = true)]
        enum Command {
            $($($name($args),)*)*
        }

        /// Each group's heading, and how many commands it has.
        const GROUPS: &[(&str, usize)] = &[$(($group, [$(stringify!($name)),*].len())),*];

        impl Command {
            fn run(self, cx: &Context) -> Result<ExitCode> {
                match self {
                    $($(Self::$name(command) => command.run(cx).map(Termination::report),)*)*
                }
            }
        }
    };
}

commands! {
    "Start" {
        Up(up::Up),
        Ui(ui::Ui),
        Init(init::Init),
        Key(key::Key),
        Watch(watch::Watch),
        Status(status::Status),
        Config(config::Config),
        Doctor(doctor::Doctor),
        Guide(guide::Guide),
    }
    "Write" {
        New(new::New),
        Add(add::Add),
        Update(update::Update),
        Check(check::Check),
        Test(script::Test),
        Draft(draft::Draft),
        Refine(draft::Refine),
    }
    "Review" {
        List(list::List),
        Show(show::Show),
        Diff(show::Diff),
        Try(script::Try),
        Review(review::Review),
        Approve(approve::Approve),
        Reject(reject::Reject),
        Rebase(review::Rebase),
        Sign(approve::Sign),
        Promote(approve::Promote),
    }
    "Studio" {
        Propose(proposal::Propose),
        Scope(proposal::Scope),
        Build(studio::Build),
        Close(proposal::Close),
        Author(studio::Author),
        Inventory(inventory::Inventory),
    }
    "Live" {
        Active(list::Active),
        Prompt(prompt::Prompt),
        Search(search::Search),
        View(view::View),
        Run(script::Run),
        Log(log::Log),
        Revert(reverse::Revert),
        Disable(pause::Disable),
        Enable(pause::Enable),
        Remove(reverse::Remove),
    }
    "Agents" {
        Connect(connect::Connect),
        Disconnect(connect::Disconnect),
        Sync(sync::Sync),
        Mcp(mcp::Mcp),
        Hook(hook::Hook),
        Grant(grant::Grant),
        Confirm(confirm::Confirm),
    }
    "Upkeep" {
        Record(stats::Record),
        Stats(stats::Stats),
        Retire(retire::Retire),
        Restore(retire::Restore),
        Distill(distill::Distill),
    }
    "Team" {
        Submit(pull_request::Submit),
        Approvers(approvers::Approvers),
        Policy(approvers::Policy),
        Trust(trust::Trust),
        Verify(verify::Verify),
        Pull(pull::Pull),
        Subscribe(subscribe::Subscribe),
        Unsubscribe(subscribe::Unsubscribe),
    }
    "Install" {
        Completions(completions::Completions),
        Man(man::Man),
        Service(service::Service),
    }
}

impl Command {
    /// Runs the command. If it can change what is live, the agent folders follow, even where it fails half way.
    fn run_and_follow(self, cx: &Context) -> Result<ExitCode> {
        use Command::*;
        match self {
            Approve(_) | Review(_) | Reject(_) | Promote(_) | Revert(_) | Remove(_) | Disable(_)
            | Subscribe(_) | Unsubscribe(_) | Enable(_) | Retire(_) | Restore(_) | Approvers(_)
            | Policy(_) | Trust(_) | Pull(_) => sync::following(cx, || self.run(cx)),
            _ => self.run(cx),
        }
    }
}

const EXAMPLES: &str = "Examples:
  soul init my-skills && cd my-skills   Start a registry
  soul key new                          Make your approval key
  soul add ~/.claude/skills             Queue the skills that you have
  soul review                           Read them, and sign once
  soul active                           See what agents get";

/// The gate between an AI agent and its skills: only signed revisions go live
#[derive(clap::Parser)]
#[command(name = "soul", bin_name = "soul", version, max_term_width = 100, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: Globals,
}

/// Runs the command that this process was started with.
pub fn main() -> ExitCode {
    completions::answer_if_asked();
    // Only help and errors need every command to be defined, which takes longer than a hook does.
    let parsed = Cli::try_parse().or_else(|_| Cli::from_arg_matches(&definition().try_get_matches()?));
    let Cli { command, globals } = match parsed {
        Ok(cli) => cli,
        Err(error) => return misused(&error),
    };
    // An agent takes a hook's complaints as meant for it, and its exit code as a verdict on the tool call.
    let (is_hook, json) = (matches!(command, Command::Hook(_)), globals.json);
    if globals.verbose || !is_hook {
        terminal::trace(globals.verbose);
    }
    soul::prompts::make_room_with(terminal::make_room);
    let outcome =
        Context::new(globals).and_then(|cx| command.run_and_follow(&cx).map_err(|error| cx.localise(error)));
    match outcome {
        Err(error) if is_hook => {
            tracing::warn!("{error}");
            ExitCode::SUCCESS
        }
        outcome => outcome.unwrap_or_else(|error| fail(&error, json)),
    }
}

/// clap lists commands under one heading, so the list is laid out here.
fn definition() -> clap::Command {
    let (definition, mut built) = (Cli::command(), Cli::command());
    built.build();
    let (mut commands, mut list) = (built.get_subcommands(), String::new());
    for &(group, size) in GROUPS {
        list += &format!("{}\n", paint(HEADING, format_args!("{group}:")));
        for command in commands.by_ref().take(size) {
            let about = command.get_about().map(ToString::to_string).unwrap_or_default();
            list += &format!("  {} {about}\n", paint(STRONG, format_args!("{:12}", command.get_name())));
        }
        list.push('\n');
    }
    let options = paint(HEADING, "Global options:");
    definition.help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}{options}\n{{options}}{{after-help}}"
    ))
}
