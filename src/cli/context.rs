//! What every command starts from: the global flags, the user's folders, and the registry they lead to.

use std::{
    env,
    fmt::Display,
    path::{Path, PathBuf},
};

use serde::Serialize;
use soul::{At, Code, Error, Home, Registry, Result, Shelf, Signer};

use super::{
    invocation::GO_AHEAD,
    terminal::{self, Page},
};

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// Use the registry at or above DIR [env: SOUL_DIR]
    #[arg(short = 'C', value_name = "DIR", global = true, display_order = 100)]
    pub registry_dir: Option<PathBuf>,
    /// Use your user-tier registry
    #[arg(short = 'g', global = true, display_order = 100)]
    pub user_tier: bool,
    /// Sign with this SSH key [env: SOUL_KEY]
    #[arg(long = "key", value_name = "FILE", global = true, display_order = 101)]
    pub signing_key: Option<PathBuf>,
    /// Go ahead without asking
    #[arg(short, long, global = true, display_order = 102)]
    pub yes: bool,
    /// Print the result, or the error, as JSON
    #[arg(long, global = true, display_order = 103)]
    pub json: bool,
    /// Trace what Soul does, on stderr
    #[arg(short, long, global = true, display_order = 104)]
    pub verbose: bool,
}

/// One run of the program.
#[derive(Clone)]
pub struct Context {
    pub globals: Globals,
    pub home: Home,
}

impl Context {
    pub fn new(globals: Globals) -> Result<Self> {
        // clap sees no conflict between flags on either side of the command's name.
        if globals.user_tier && globals.registry_dir.is_some() {
            return Err(Error::new(Code::Usage, "-C and -g each choose the registry").hint("give only one"));
        }
        let worker = env::current_exe().at("this program")?;
        Ok(Self { globals, home: Home { worker, ..Home::from_env()? } })
    }

    /// The folder that `-g`, `-C` or `SOUL_DIR` names.
    pub fn named_dir(&self) -> Result<Option<PathBuf>> {
        if self.globals.user_tier {
            return self.home.user_registry().map(Some);
        }
        Ok(self.globals.registry_dir.clone().or_else(|| path_variable("SOUL_DIR")))
    }

    /// Where the registry to work on is. None if there is only the user's own to fall back on.
    pub fn root(&self) -> Result<Option<PathBuf>> {
        let nearest = |start: &Path| Registry::nearest(start, &self.home);
        Ok(match self.named_dir()? {
            Some(dir) if self.globals.user_tier || !dir.is_dir() || dir.join(".soul").is_dir() => Some(dir),
            Some(dir) => nearest(&dir)?.or(Some(dir)),
            None => nearest(Path::new("."))?,
        })
    }

    /// The registry to work on.
    pub fn registry(&self) -> Result<Registry> {
        self.root()?.map_or_else(|| self.user_registry(), |root| Registry::open(&root, &self.home))
    }

    /// [`Context::registry`], for a command that can do without one.
    pub fn registry_if_any(&self) -> Result<Option<Registry>> {
        match self.registry() {
            Err(error) if error.code == Code::NoRegistry => Ok(None),
            found => found.map(Some),
        }
    }

    /// Every tier's skills, as seen from here.
    pub fn shelf(&self) -> Result<Shelf> {
        // A registry that was asked for by name must exist. Otherwise the other tiers are enough.
        if self.named_dir()?.is_some() {
            return Shelf::new(Some(&self.registry()?), &self.home);
        }
        Shelf::at(Path::new("."), &self.home)
    }

    fn user_registry(&self) -> Result<Registry> {
        Registry::open(&self.home.user_registry()?, &self.home).map_err(|error| match error.code {
            Code::NoRegistry => Error { message: format!("{error}, nor in or above this folder"), ..error },
            _ => error,
        })
    }

    /// A context whose hints lead to `registry`, for a command that took it as an argument.
    pub fn pointing_at(&self, registry: &Registry) -> Self {
        let mut cx = self.clone();
        if !self.registry().is_ok_and(|found| found.root() == registry.root()) {
            (cx.globals.registry_dir, cx.globals.user_tier) = (Some(registry.root().into()), false);
        }
        cx
    }

    /// The approval key, if one is set up.
    pub fn signer_if_any(&self) -> Result<Option<Signer>> {
        Signer::configured(self.named_key().as_deref(), &self.home)
    }

    /// The approval key.
    pub fn signer(&self) -> Result<Signer> {
        Signer::require(self.named_key().as_deref(), &self.home)
    }

    /// The key that `--key` or `SOUL_KEY` names.
    pub fn named_key(&self) -> Option<PathBuf> {
        self.globals.signing_key.clone().or_else(|| path_variable("SOUL_KEY"))
    }

    /// Prints a command's result: `data` with `--json`, else what `draw` writes.
    pub fn output(&self, data: &impl Serialize, draw: impl FnOnce(&mut Page)) -> Result<()> {
        if self.globals.json { terminal::print_json(data) } else { Page::of(draw).print() }
    }

    /// [`Context::output`], through the pager at a terminal.
    pub fn output_paged(&self, data: &impl Serialize, draw: impl FnOnce(&mut Page)) -> Result<()> {
        if self.globals.json { terminal::print_json(data) } else { Page::of(draw).page() }
    }

    /// [`Context::output`], for a skill's own text.
    pub fn output_text(&self, data: &(impl Serialize + Display)) -> Result<()> {
        if self.globals.json { terminal::print_json(data) } else { terminal::print_text(&data.to_string()) }
    }

    /// Tells a person more, on stderr. Programs that asked for JSON are spared it.
    pub fn note(&self, draw: impl FnOnce(&mut Page)) {
        if !self.globals.json {
            Page::of(draw).note();
        }
    }

    /// Notes what to do next.
    pub fn advise(&self, hint: &str) {
        self.note(|page| page.hint(Some(&self.runnable(hint))));
    }

    /// Shows a preview, and goes on only with consent: `--yes`, or an answer at the terminal.
    pub fn confirm(&self, preview: &Page, question: &str) -> Result<()> {
        self.confirm_or(preview, question, || self.again_with_yes())
    }

    /// [`Context::confirm`], where `command` is what to run if there is nobody to ask.
    pub fn confirm_or(&self, preview: &Page, question: &str, command: impl FnOnce() -> String) -> Result<()> {
        preview.note();
        if self.globals.yes {
            Ok(())
        } else if !terminal::is_interactive() {
            Err(Error::new(Code::Unconfirmed, "nothing was changed: there is no terminal to ask at")
                .hint(format!("{GO_AHEAD} `{}`", command())))
        } else if terminal::agrees(question)? {
            Ok(())
        } else {
            Err(Error::new(Code::Unconfirmed, "you declined, so that was not done"))
        }
    }
}

fn path_variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}
