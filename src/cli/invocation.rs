//! Writing the commands in hints so that they work as typed, from where the user is.

use std::{collections::BTreeSet, env, ffi::OsStr, path::Path, sync::LazyLock};

use soul::Error;

use super::Context;

/// How the hint begins that gives the exact command to confirm a preview with.
pub const GO_AHEAD: &str = "to go ahead, run";

/// `soul` if that is this program on the `PATH`, else this program's path.
static PROGRAM: LazyLock<String> = LazyLock::new(|| {
    let Ok(this) = env::current_exe().and_then(|path| path.canonicalize()) else { return "soul".into() };
    let folders = env::var_os("PATH").unwrap_or_default();
    let on_path = env::split_paths(&folders).map(|folder| folder.join("soul")).find(|path| path.is_file());
    if on_path.is_some_and(|path| path.canonicalize().is_ok_and(|path| path == this)) {
        "soul".into()
    } else {
        quote(this)
    }
});

/// One word of a shell command.
pub fn quote(word: impl AsRef<OsStr>) -> String {
    let word = word.as_ref().to_string_lossy();
    shlex::Quoter::new().allow_nul(true).quote(&word).expect("only a NUL cannot be quoted").into()
}

/// The options that accept these holds, each after a space.
pub fn allowing(holds: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let options: BTreeSet<_> =
        holds.into_iter().map(|it| format!(" --allow {}", quote(it.as_ref()))).collect();
    options.into_iter().collect()
}

impl Context {
    /// The command that runs `arguments`, which are already quoted, with this registry and key.
    pub fn command(&self, arguments: &str) -> String {
        let flag = |name, value: Option<&Path>| value.map(|it| format!(" {name} {}", quote(it)));
        let flags = [
            flag("-C", self.globals.registry_dir.as_deref()),
            self.globals.user_tier.then(|| " -g".into()),
            flag("--key", self.globals.signing_key.as_deref()),
        ];
        format!("{}{} {arguments}", *PROGRAM, flags.into_iter().flatten().collect::<String>())
    }

    /// [`Context::command`], to go ahead with what was previewed and to answer in the same form.
    pub fn command_with_yes(&self, arguments: &str) -> String {
        self.command(&format!("{arguments}{} --yes", if self.globals.json { " --json" } else { "" }))
    }

    /// `text` with each `` `soul … `` turned into a [`Context::command`].
    pub fn runnable(&self, text: &str) -> String {
        if text.contains("`soul ") {
            text.replace("`soul ", &format!("`{}", self.command("")))
        } else {
            text.into()
        }
    }

    /// `error` with its commands made [`Context::runnable`].
    pub fn localise(&self, error: Error) -> Error {
        // The command that `confirm` offers is complete already.
        let hint =
            error.hint.map(|hint| if hint.starts_with(GO_AHEAD) { hint } else { self.runnable(&hint) });
        Error { message: self.runnable(&error.message), hint, ..error }
    }

    /// The command that this process was started with, plus `--yes`.
    pub fn again_with_yes(&self) -> String {
        let mut words: Vec<_> = env::args_os().skip(1).map(quote).collect();
        words.insert(words.iter().position(|word| word == "--").unwrap_or(words.len()), "--yes".into());
        format!("{} {}", *PROGRAM, words.join(" "))
    }
}
