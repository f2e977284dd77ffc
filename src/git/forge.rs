//! Pull requests on GitHub and GitLab, through their own programs where the user has them.

use std::{
    io::Write,
    process::{Command, Stdio},
};

use super::{Repo, remote::Remote};
use crate::{At, Code, Error, Result};

#[derive(Clone, Copy)]
enum Forge {
    GitHub,
    GitLab,
}

impl Forge {
    /// The forge that the remote's host names, or both if it names neither.
    fn of(remote: &Remote) -> &'static [Self] {
        match site(remote) {
            Some((host, _)) if host.contains("github") => &[Self::GitHub],
            Some((host, _)) if host.contains("gitlab") => &[Self::GitLab],
            _ => &[Self::GitHub, Self::GitLab],
        }
    }

    /// What its program printed. None if that is absent or fails, since git alone is enough.
    fn ask(self, repo: &Repo, arguments: &[&str]) -> Option<String> {
        let program = match self {
            Self::GitHub => "gh",
            Self::GitLab => "glab",
        };
        let output = Command::new(program)
            .args(arguments)
            .current_dir(repo.work_dir())
            .stdin(Stdio::null())
            .output()
            .ok()?;
        tracing::debug!("{program}: {}", String::from_utf8_lossy(&output.stderr).trim());
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    }
}

/// The host and project of a remote that is not a path.
fn site(remote: &Remote) -> Option<(String, String)> {
    let address = remote.address.to_string();
    let (host, project) = match address.split_once("://") {
        Some((_, rest)) => rest.split_once('/')?,
        None => address.split_once(':').filter(|(host, _)| !host.contains('/'))?,
    };
    let host = host.rsplit('@').next()?.split(':').next()?;
    Some((host.into(), project.trim_matches('/').trim_end_matches(".git").into()))
}

fn base(remote: &Remote) -> &str {
    remote.reference.trim_start_matches("refs/heads/")
}

/// Opens a pull request for `branch`, or describes anew the one that is open, and returns its address.
pub fn open(repo: &Repo, remote: &Remote, branch: &str, title: &str, body: &str) -> Result<Option<String>> {
    let mut file = tempfile::NamedTempFile::new().at(std::env::temp_dir())?;
    file.write_all(body.as_bytes()).at(file.path())?;
    let (path, base) = (file.path().to_string_lossy(), base(remote));
    let said = Forge::of(remote).iter().find_map(|&forge| {
        let ask = |arguments: &[&str]| forge.ask(repo, arguments);
        match forge {
            Forge::GitHub => ask(&[
                "pr",
                "create",
                "--head",
                branch,
                "--base",
                base,
                "--title",
                title,
                "--body-file",
                &path,
            ])
            .or_else(|| ask(&["pr", "edit", branch, "--body-file", &path])),
            Forge::GitLab => {
                ask(&["mr", "create", "-s", branch, "-b", base, "-t", title, "-d", body, "--yes"])
                    .or_else(|| ask(&["mr", "update", branch, "-d", body]))
            }
        }
    });
    Ok(said.and_then(|said| said.split_whitespace().rfind(|word| word.starts_with("http")).map(String::from)))
}

/// The page that opens a pull request for `branch`, if the remote's host names its forge.
pub fn link(remote: &Remote, branch: &str) -> Option<String> {
    let (host, project) = site(remote)?;
    let page = match Forge::of(remote) {
        [Forge::GitHub] => format!("pull/new/{branch}"),
        [Forge::GitLab] => format!("-/merge_requests/new?merge_request%5Bsource_branch%5D={branch}"),
        _ => return None,
    };
    Some(format!("https://{host}/{project}/{page}"))
}

/// The remote's branch that pull request `number` is made from.
pub fn branch_of(repo: &Repo, remote: &Remote, number: u64) -> Result<String> {
    let places = [format!("refs/pull/{number}/head"), format!("refs/merge-requests/{number}/head")];
    let refs = repo.list_remote(&remote.address, &[&places[0], &places[1], "refs/heads/*"])?;
    let mut places = [Forge::GitHub, Forge::GitLab].into_iter().zip(&places);
    let (forge, tip) =
        places.find_map(|(forge, place)| Some((forge, *refs.get(place)?))).ok_or_else(|| {
            Error::new(Code::NotFound, format!("{} has no pull request {number}", remote.address))
                .hint("name its branch with `soul review --branch NAME`")
        })?;
    let there =
        refs.iter().filter(|(_, id)| **id == tip).filter_map(|(name, _)| name.strip_prefix("refs/heads/"));
    let branches: Vec<_> = there.collect();
    if let [only] = *branches {
        return Ok(only.into());
    }
    let word = number.to_string();
    let (said, field) = match forge {
        Forge::GitHub => (forge.ask(repo, &["pr", "view", &word, "--json", "headRefName"]), "headRefName"),
        Forge::GitLab => (forge.ask(repo, &["mr", "view", &word, "--output", "json"]), "source_branch"),
    };
    let said: serde_json::Value = said.and_then(|it| serde_json::from_str(&it).ok()).unwrap_or_default();
    // A fork's branch may share its name with one here that has nothing to do with it.
    said[field].as_str().filter(|name| branches.contains(name)).map(String::from).ok_or_else(|| {
        Error::new(Code::NotFound, format!("no one branch of {} is pull request {number}", remote.address))
            .hint("name it with `soul review --branch NAME`; a fork's branch must first be pushed here")
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::git::remote::Address;

    #[test]
    fn a_link_follows_the_forge_and_has_no_credentials() {
        let link_for = |address| {
            let address = Address::parse(address).unwrap();
            link(&Remote { name: "origin".into(), address, reference: "refs/heads/main".into() }, "b")
        };
        for address in [
            "git@github.example:a/r.git",
            "https://me:pw@github.example/a/r",
            "ssh://git@github.example:22/a/r",
        ] {
            assert_eq!(link_for(address).unwrap(), "https://github.example/a/r/pull/new/b");
        }
        assert!(link_for("git@gitlab.example:a/r").unwrap().contains("/a/r/-/merge_requests/new?"));
        assert_eq!(link_for("/srv/github/r.git"), None);
    }
}
