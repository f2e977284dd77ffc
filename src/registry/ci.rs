//! The files that make a forge run the required check.

use std::{fs, io::Write, path::PathBuf};

use serde::Serialize;

use super::Registry;
use crate::{At, Code, Error, Result};

/// Where pull requests are checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Ci {
    /// GitHub Actions
    Github,
    /// GitLab CI/CD
    Gitlab,
}

/// One file of a forge's configuration.
#[derive(Clone, Debug, Serialize)]
pub struct CiFile {
    /// Where it is, from the top of the repository.
    pub path: PathBuf,
    /// False if a file was there already, which is then left as it is.
    pub written: bool,
}

impl Registry {
    /// Writes the configuration for `ci`, for the user to read and commit. It overwrites nothing.
    pub fn write_ci(&self, ci: Ci) -> Result<Vec<CiFile>> {
        // Both forges expand `$` even inside quotes.
        if self.prefix.contains('$') {
            return Err(Error::new(Code::Usage, format!("a forge would expand the `$` in {}", self.prefix))
                .hint("rename that folder"));
        }
        let files: &[(&str, &str)] = match ci {
            Ci::Github => &[(".github/workflows/soul.yml", include_str!("ci/github.yml"))],
            Ci::Gitlab => &[
                (".gitlab/soul.yml", include_str!("ci/gitlab.yml")),
                (".gitlab-ci.yml", "include:\n  - local: .gitlab/soul.yml\n"),
            ],
        };
        self.repo.ensure_no_links(files.iter().map(|(path, _)| *path))?;
        let folder = serde_json::Value::from(format!("./{}", self.prefix));
        let write = |(path, template): &(&str, &str)| {
            let full = self.repo.work_dir().join(path);
            let written = full.symlink_metadata().is_err();
            if written {
                let text = template.replace("SOUL_DIR: .", &format!("SOUL_DIR: {folder}"));
                full.parent().map_or(Ok(()), fs::create_dir_all).at(&full)?;
                fs::File::create_new(&full).and_then(|mut file| file.write_all(text.as_bytes())).at(&full)?;
            }
            Ok(CiFile { path: path.into(), written })
        };
        files.iter().map(write).collect()
    }
}
