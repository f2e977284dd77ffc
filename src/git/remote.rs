//! The network, through the `git` command, so that the user's credentials work.
//!
//! Git runs in a scratch repository that shares only this one's objects. It therefore sees the user's
//! own configuration, and none of the programs that a repository's `.git/config` could name.

use std::{
    collections::BTreeMap,
    fmt, fs,
    io::IsTerminal,
    path::{self, Path},
    process::{Command, Stdio},
};

use tempfile::TempDir;

use super::{Id, Repo, printed, run, store, unattended};
use crate::{At, Code, Error, Result, error::if_present};

/// Somewhere to fetch from or push to: never an option, and never a program.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address(String);

impl Address {
    /// Accepts a URL of a protocol that git has built in, `user@host:path`, or a path.
    pub fn parse(text: &str) -> Result<Self> {
        let address = Self(text.into());
        let known =
            text.split_once("://").is_none_or(|(scheme, _)| PROTOCOLS.split(':').any(|it| it == scheme));
        let names_a_helper = text.split_once("::").is_some_and(|(before, _)| !before.contains(['/', '[']));
        if text.is_empty()
            || text.starts_with('-')
            || text.contains(char::is_control)
            || names_a_helper
            || !known
        {
            return Err(Error::new(Code::Usage, format!("`{address}` is not a git address"))
                .hint("give an https, ssh, git or file URL, or a path"));
        }
        Ok(address)
    }

    /// The same place from any working folder: a relative path becomes absolute.
    pub fn anchored(self) -> Result<Self> {
        // To git, a colon before any slash makes a host.
        if self.0.split('/').next().is_some_and(|start| start.contains(':')) {
            return Ok(self);
        }
        let path = fs::canonicalize(&self.0).or_else(|_| path::absolute(&self.0)).at(&self.0)?;
        Self::parse(&path.to_string_lossy())
    }

    /// The address in full, to hand to git after `--`. It may hold credentials; `Display` does not.
    pub fn expose(&self) -> &str {
        &self.0
    }

    /// Runs `git`, and words a failure without the credentials.
    pub fn run(&self, git: &mut Command) -> Result<Vec<u8>> {
        printed(unattended::output(git)).map_err(|error| {
            let said =
                self.credentials().map_or(error.message.clone(), |secret| error.message.replace(secret, ""));
            let query = self.0.find('?').filter(|_| self.0.contains("://")).map(|at| &self.0[at..]);
            let said = query.map_or(said.clone(), |query| said.replace(query, ""));
            Error::new(Code::Remote, format!("{self}: {said}"))
        })
    }

    /// The `user:password@` of a URL. A bare SSH user is part of the address.
    fn credentials(&self) -> Option<&str> {
        let (scheme, rest) = self.0.split_once("://")?;
        let authority = &rest[..rest.find('/').unwrap_or(rest.len())];
        Some(&rest[..=authority.rfind('@')?]).filter(|user| scheme != "ssh" || user.contains(':'))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let public = self.credentials().map_or(self.0.clone(), |secret| self.0.replacen(secret, "", 1));
        f.write_str(if public.contains("://") {
            public.split('?').next().unwrap_or_default()
        } else {
            &public
        })
    }
}

const PROTOCOLS: &str = "file:git:http:https:ssh";

/// `git`, for talking to a remote: no hooks, no upkeep, no remote helpers, and no waiting for ever.
pub fn network_git() -> Command {
    let mut git = Command::new("git");
    for setting in [
        "core.hooksPath=/dev/null",
        "gc.auto=0",
        "maintenance.auto=false",
        "http.lowSpeedLimit=1",
        "http.lowSpeedTime=60",
    ] {
        git.args(["-c", setting]);
    }
    for variable in ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"] {
        git.env_remove(variable);
    }
    if !std::io::stdin().is_terminal() {
        git.env("GIT_TERMINAL_PROMPT", "0");
    }
    git.env("GIT_ALLOW_PROTOCOL", PROTOCOLS).stdin(Stdio::null());
    git
}

/// Whether git allows this as a ref's full name, which rules out patterns.
pub fn is_ref_name(name: &str) -> bool {
    !name.contains('\0') && git2::Reference::is_valid_name(name)
}

/// Where a branch is shared.
#[derive(Clone, Debug)]
pub struct Remote {
    /// Its name, such as `origin`.
    pub name: String,
    pub address: Address,
    /// The full name that the branch has there.
    pub reference: String,
}

impl Repo {
    /// Clones one branch, by default the remote's own choice, into the empty `folder`, and returns its name.
    ///
    /// The branch is not checked out, now or when it moves.
    pub fn clone_without_files(
        from: &Address,
        branch: Option<&str>,
        folder: &Path,
    ) -> Result<(Self, String)> {
        let mut git = network_git();
        git.env("GIT_DEFAULT_REF_FORMAT", "files");
        git.args(["clone", "-q", "--no-checkout", "--no-local", "--no-tags", "--single-branch"]);
        git.args(["--template=", "--origin=origin"]).args(branch.map(|branch| format!("--branch={branch}")));
        from.run(git.args(["--", from.expose()]).arg(folder))?;
        let repo = Self::wrap(git2::Repository::open(folder)?)?;
        let head = repo.head()?;
        let branch = head.branch().filter(|_| head.commit.is_some()).ok_or_else(|| {
            Error::new(Code::NotFound, format!("{from} has no branch to follow"))
                .hint("name one with --branch")
        })?;
        repo.repository.set_head(&format!("refs/heads/{branch}-is-not-checked-out"))?;
        Ok((repo, branch.into()))
    }

    /// Whether any remote is set up.
    pub fn has_remotes(&self) -> bool {
        !self.repository.remotes().is_ok_and(|names| names.is_empty())
    }

    /// The remote that `branch` follows, or else `origin`.
    pub fn remote(&self, branch: &str) -> Result<Remote> {
        let config = self.repository.config()?;
        let name = config.get_string(&format!("branch.{branch}.remote")).unwrap_or("origin".into());
        let reference =
            config.get_string(&format!("branch.{branch}.merge")).unwrap_or(format!("refs/heads/{branch}"));
        let url = config.get_string(&format!("remote.{name}.url")).map_err(|_| {
            Error::new(Code::Usage, format!("this repository has no remote `{name}`"))
                .hint("add one with `git remote add origin URL`")
        })?;
        Ok(Remote { name, address: Address::parse(&url)?, reference })
    }

    /// Fetches the objects of `wanted`, which are full ref names or end in `*`, and returns those that exist.
    ///
    /// No ref of this repository moves. `have` are commits whose history need not be sent.
    pub fn fetch(&self, from: &Address, wanted: &[&str], have: &[Id]) -> Result<BTreeMap<String, Id>> {
        let scratch = self.scratch(have)?;
        // As a pattern, a ref that is absent is no error.
        let specs = wanted
            .iter()
            .map(|name| name.trim_end_matches('*'))
            .map(|name| format!("+{name}*:refs/got/{name}*"));
        let fetch = [
            "-c",
            "core.fsync=committed",
            "fetch",
            "-q",
            "--no-tags",
            "--no-recurse-submodules",
            "--",
            from.expose(),
        ];
        let objects = self.common_dir().join("objects");
        store::receive(&objects, || from.run(self.git_in(&scratch).args(fetch).args(specs)))?;
        let listing = run(self.git_in(&scratch).args([
            "for-each-ref",
            "--format=%(objectname) %(refname:lstrip=2)",
            "refs/got",
        ]))?;
        let is_wanted = |name: &str| {
            wanted.iter().any(|it| it.strip_suffix('*').map_or(*it == name, |it| name.starts_with(it)))
        };
        let found = String::from_utf8_lossy(&listing);
        let found = found.lines().filter_map(|line| line.split_once(' ')).filter(|(_, name)| is_wanted(name));
        found.map(|(id, name)| Ok((name.to_owned(), Id(id.parse()?)))).collect()
    }

    /// The remote's refs that match any of these patterns. Nothing is fetched.
    pub fn list_remote(&self, from: &Address, patterns: &[&str]) -> Result<BTreeMap<String, Id>> {
        let scratch = self.scratch(&[])?;
        let listing =
            from.run(self.git_in(&scratch).args(["ls-remote", "--", from.expose()]).args(patterns))?;
        let listing = String::from_utf8_lossy(&listing);
        let refs = listing.lines().filter_map(|line| line.split_once('\t'));
        refs.map(|(id, name)| Ok((name.to_owned(), Id(id.parse()?)))).collect()
    }

    /// Moves the remote's `reference` to `commit`. Without `force`, only forwards.
    pub fn push(&self, to: &Address, commit: Id, reference: &str, force: bool) -> Result<()> {
        let (scratch, spec) =
            (self.scratch(&[])?, format!("{}{commit}:{reference}", if force { "+" } else { "" }));
        to.run(self.git_in(&scratch).args(["push", "-q", "--no-follow-tags", "--", to.expose(), &spec]))
            .map(drop)
    }

    /// Points one of Soul's own refs, or a remote-tracking one, at `commit`, whatever it held.
    pub fn set_ref(&self, reference: &str, commit: Id) -> Result<()> {
        self.objects.flush()?;
        Ok(self.repository.reference(reference, commit.0, true, "soul").map(drop)?)
    }

    fn scratch(&self, have: &[Id]) -> Result<TempDir> {
        self.objects.flush()?;
        let scratch = tempfile::tempdir().at(std::env::temp_dir())?;
        let lay_out = || {
            fs::create_dir_all(scratch.path().join("refs/have"))?;
            fs::write(scratch.path().join("HEAD"), "ref: refs/heads/main\n")?;
            fs::write(scratch.path().join("config"), "[core]\n\tbare = true\n")?;
            if_present(fs::copy(self.common_dir().join("shallow"), scratch.path().join("shallow")))?;
            have.iter().try_for_each(|id| {
                fs::write(scratch.path().join(format!("refs/have/{id}")), format!("{id}\n"))
            })
        };
        lay_out().at(scratch.path()).map(|()| scratch)
    }

    fn git_in(&self, scratch: &TempDir) -> Command {
        let mut git = network_git();
        git.env("GIT_DIR", scratch.path()).env("GIT_OBJECT_DIRECTORY", self.common_dir().join("objects"));
        git.current_dir(&self.work_dir);
        git
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_never_an_option_or_a_program_and_shows_no_credentials() {
        for bad in ["", "--upload-pack=x", "ext::sh -c x", "fd::3", "made-up://host/x", "a\nb"] {
            assert!(Address::parse(bad).is_err(), "{bad}");
        }
        for (address, shown) in [
            ("https://me:p@ss@example.com/a@b.git?token=1", "https://example.com/a@b.git"),
            ("https://token@example.com/a", "https://example.com/a"),
            ("ssh://git@example.com/a", "ssh://git@example.com/a"),
            ("git@example.com:a/b", "git@example.com:a/b"),
            ("../a::b", "../a::b"),
        ] {
            assert_eq!(Address::parse(address).unwrap().to_string(), shown);
        }
    }
}
