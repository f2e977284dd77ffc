//! `soul completions`: the script that a shell loads, and the answers that it comes back for at each Tab.

use std::{
    collections::BTreeSet,
    env,
    ffi::OsString,
    path::{Path, PathBuf},
};

use clap::{Command, CommandFactory, builder::PossibleValuesParser};
use clap_complete::{ArgValueCandidates, CompleteEnv, CompletionCandidate, env::Shells};
use serde_json::json;
use soul::{At, Result, capability, export::Agent, registry::Names, shelf};

use super::{Cli, Context, context::Globals};

/// The script sets this when it asks.
const VARIABLE: &str = "SOUL_COMPLETE";
/// From a folder of `fpath`, zsh loads the script at the first Tab, which must complete too.
const AUTOLOADED: &str = r#"if [[ $funcstack[1] == _soul ]]; then _clap_dynamic_completer_soul "$@"; fi"#;

/// Print the script that completes commands and names in a shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  eval \"$(soul completions bash)\"   In ~/.bashrc
  eval \"$(soul completions zsh)\"    In ~/.zshrc, after compinit
  soul completions fish | source    In ~/.config/fish/config.fish")]
pub struct Completions {
    /// The shell
    #[arg(value_parser = PossibleValuesParser::new(["bash", "elvish", "fish", "zsh"]))]
    shell: String,
}

impl Completions {
    pub fn run(self, cx: &Context) -> Result<()> {
        let (shells, mut script) = (Shells::builtins(), Vec::new());
        let shell = shells.completer(&self.shell).expect("clap knows each of these shells");
        shell.write_registration(VARIABLE, "soul", "soul", "soul", &mut script).at("the script")?;
        let mut script = String::from_utf8_lossy(&script).into_owned();
        if self.shell == "zsh" {
            script += AUTOLOADED;
        }
        cx.output(&json!({ "shell": self.shell, "text": script }), |page| page.say(script.trim()))
    }
}

/// If a shell started this process to complete a word, answers and exits.
pub fn answer_if_asked() {
    CompleteEnv::with_factory(|| {
        let mut command = Cli::command();
        command.build();
        let wants_option = typed().last().is_some_and(|word| word.as_encoded_bytes().starts_with(b"-"));
        annotate(command, wants_option)
    })
    .var(VARIABLE)
    .complete();
}

/// A kind of word that an argument takes.
#[derive(Clone, Copy)]
enum Word {
    /// A skill of any tier that is not paused.
    Live,
    Paused,
    /// An approved skill of the registry in use.
    Own,
    Candidate,
    Proposal,
    Person,
    Agent,
    Capability,
    Subscription,
}

/// What the argument with this field name takes.
fn takes(command: &str, argument: &str) -> &'static [Word] {
    match (command, argument) {
        (_, "agent") => &[Word::Agent],
        (_, "reset" | "strike" | "theirs") => &[Word::Own],
        ("view" | "run" | "record" | "stats", "name") | ("disable", "names") | ("connect", "skills") => {
            &[Word::Live]
        }
        ("enable" | "restore", "names") => &[Word::Paused],
        ("log" | "revert", "name") | ("remove" | "update", "names") => &[Word::Own],
        ("approve" | "reject" | "sign", "ids") => &[Word::Candidate],
        ("diff" | "promote" | "rebase" | "submit" | "try", "id") => &[Word::Candidate],
        ("refine" | "test", "name") => &[Word::Candidate, Word::Live],
        ("show", "id") => &[Word::Candidate, Word::Proposal, Word::Live, Word::Paused],
        ("scope", "target") | ("build", "id") | ("close", "name") => &[Word::Proposal],
        // This is `approvers remove`.
        ("remove", "name") => &[Word::Person],
        ("grant", "id") => &[Word::Capability],
        ("unsubscribe", "which") => &[Word::Subscription],
        _ => &[],
    }
}

impl Word {
    fn all(self, cx: &Context) -> Result<BTreeSet<String>> {
        let root = cx.root()?.map_or_else(|| cx.home.user_registry(), Ok)?;
        let own = || Names::of(&root, &cx.home);
        Ok(match self {
            Self::Live => {
                let Names { approved, paused, .. } = shelf::names(&root, &cx.home);
                &approved - &paused
            }
            Self::Paused => shelf::names(&root, &cx.home).paused,
            Self::Own => own()?.approved,
            Self::Candidate => own()?.candidates,
            Self::Proposal => own()?.proposals,
            Self::Person => own()?.people,
            Self::Agent => Agent::ALL.iter().map(ToString::to_string).collect(),
            Self::Capability => capability::ALL.iter().map(|it| it.contract.id.into()).collect(),
            Self::Subscription => {
                cx.home.settings()?.subscriptions.iter().map(|it| it.registry.to_string()).collect()
            }
        })
    }
}

/// Tells clap where the words come from. Options stay out of the way of names until a dash is typed.
fn annotate(command: Command, wants_option: bool) -> Command {
    let name = command.get_name().to_owned();
    let command = command.mut_args(|argument| {
        let words = takes(&name, argument.get_id().as_str());
        let is_hidden = argument.is_hide_set() || !wants_option && !argument.is_positional();
        match words {
            [] => argument.hide(is_hidden),
            _ => argument.hide(is_hidden).add(ArgValueCandidates::new(move || offer(words))),
        }
    });
    command.mut_subcommands(|inner| annotate(inner, wants_option))
}

/// A Tab is no place for an error, so what cannot be read offers nothing.
fn offer(words: &[Word]) -> Vec<CompletionCandidate> {
    let Ok(cx) = Context::new(typed_globals()) else { return Vec::new() };
    let all: BTreeSet<_> = words.iter().flat_map(|word| word.all(&cx)).flatten().collect();
    all.into_iter().filter(|word| is_plain(word)).map(CompletionCandidate::new).collect()
}

/// Anybody can name a folder, and bash puts a word on the command line unquoted.
fn is_plain(word: &str) -> bool {
    !word.starts_with('-') && word.chars().all(|it| it.is_alphanumeric() || "-_.".contains(it))
}

/// The command line that is being completed.
fn typed() -> impl Iterator<Item = OsString> {
    env::args_os().skip_while(|word| word != "--").skip(1)
}

/// Its `-C` and `-g`. The shell has neither unquoted them nor expanded `~`.
fn typed_globals() -> Globals {
    let matches = Cli::command().ignore_errors(true).try_get_matches_from(typed()).unwrap_or_default();
    let expand = |word: &PathBuf| {
        let unquoted = word.to_str().and_then(shlex::split).filter(|words| words.len() == 1);
        let path = unquoted.as_ref().map_or(word.as_path(), |words| Path::new(&words[0]));
        path.strip_prefix("~").ok().zip(env::home_dir()).map_or(path.into(), |(rest, home)| home.join(rest))
    };
    Globals {
        registry_dir: matches.try_get_one("registry_dir").ok().flatten().map(expand),
        user_tier: matches!(matches.try_get_one("user_tier"), Ok(Some(true))),
        ..Globals::default()
    }
}
