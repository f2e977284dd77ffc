//! A place in a git repository, as people write it and as an origin records it.

use std::{fmt, path::Path};

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};

use crate::{
    At, Code, Error, Result,
    git::remote::Address,
    skill::{self, Digest, MAIN_FILE},
};

/// Shown as `ADDRESS#REF:SUBFOLDER`, without credentials and without the parts that are absent.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    pub address: Address,
    /// None follows the default branch.
    pub reference: Option<String>,
    /// Empty for the top.
    pub subfolder: String,
    /// Whether the ref may go on into `subfolder`: a forge's link does not say where `a/b/c` divides.
    pub is_link: bool,
}

impl Location {
    fn new(address: &str, reference: &str, subfolder: &str) -> Result<Self> {
        Ok(Self {
            address: Address::parse(address)?,
            reference: (!reference.is_empty()).then(|| reference.into()),
            subfolder: checked_subfolder(subfolder)?,
            is_link: false,
        })
    }

    /// Reads any way to name a repository but a path. None if `text` has the shape of none.
    pub fn parse(text: &str) -> Option<Result<Self>> {
        let is_address = text.split('/').next().is_some_and(|start| start.contains(':'));
        if is_address && !text.split(':').next()?.contains('#') {
            Self::of_link(text).or_else(|| Some(Self::of_address(text)))
        } else {
            Self::of_shorthand(text)
        }
    }

    /// A repository on this machine, and what followed `#`.
    pub fn of_path(path: &Path, fragment: &str) -> Result<Self> {
        const ESCAPED: &AsciiSet = &CONTROLS.add(b'#').add(b'%').add(b'?');
        let path = path.canonicalize().at(path)?;
        let path = percent_encode(path.as_os_str().as_encoded_bytes(), ESCAPED);
        Self::of_address(&format!("file://{path}#{fragment}"))
    }

    /// `ADDRESS[#REF[:SUBFOLDER]]`.
    fn of_address(text: &str) -> Result<Self> {
        let (address, fragment) = text.split_once('#').unwrap_or((text, ""));
        let (reference, subfolder) = fragment.split_once(':').unwrap_or((fragment, ""));
        Self::new(address, reference, subfolder)
    }

    /// `owner/repo[/SUBFOLDER][@REF]`, on GitHub.
    fn of_shorthand(text: &str) -> Option<Result<Self>> {
        let (path, reference) = text.split_once(['@', '#']).unwrap_or((text, ""));
        let (owner, rest) = path.split_once('/')?;
        let (repo, subfolder) = rest.split_once('/').unwrap_or((rest, ""));
        let is_word = |word: &str, marks: &str| {
            !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
        };
        let address = format!("https://github.com/{owner}/{}.git", repo.trim_end_matches(".git"));
        (is_word(owner, "-_") && is_word(repo, "-_.")).then(|| Self::new(&address, reference, subfolder))
    }

    /// A forge's page for a folder or a file: `…/tree/REF/PATH` or `…/blob/REF/PATH`.
    fn of_link(text: &str) -> Option<Result<Self>> {
        let parts: Vec<_> = text.split(['?', '#']).next()?.split('/').collect();
        // The scheme, nothing, the host, the owner and the repository come first.
        let mark = (5..parts.len()).find(|&at| matches!(parts[at], "tree" | "blob"))?;
        let (reference, path) = parts[mark + 1..].split_first().filter(|_| text.starts_with("http"))?;
        let repository = parts[..mark].join("/");
        let address = format!("{}.git", repository.trim_end_matches("/-").trim_end_matches(".git"));
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let location = Self::new(&address, &decoded(reference), &decoded(&path.join("/")));
        Some(location.map(|location| Self { is_link: true, ..location }))
    }

    /// Divides a link's ref from its subfolder, given the repository's `references`.
    pub fn divided(&self, references: &[String]) -> Self {
        let whole = format!("{}/{}/", self.reference.as_deref().unwrap_or_default(), self.subfolder);
        let fits = references.iter().filter_map(|it| Some((it, whole.strip_prefix(&format!("{it}/"))?)));
        match fits.max_by_key(|(reference, _)| reference.len()) {
            Some((reference, rest)) => {
                Self { reference: Some(reference.clone()), ..self.at(rest.trim_end_matches('/')) }
            }
            None => self.at(&self.subfolder),
        }
    }

    /// Another subfolder at the same ref.
    pub fn at(&self, subfolder: &str) -> Self {
        Self { subfolder: subfolder.into(), is_link: false, ..self.clone() }
    }

    /// What a clone would be called, which names a skill at the top that does not name itself.
    pub fn repository_name(&self) -> String {
        let address = self.address.to_string();
        let last = address.trim_end_matches(".git").trim_end_matches('/').rsplit(['/', ':']).next();
        last.unwrap_or_default().into()
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { address, subfolder, .. } = self;
        match (self.reference.as_deref().unwrap_or_default(), subfolder.as_str()) {
            ("", "") => write!(f, "{address}"),
            (reference, "") => write!(f, "{address}#{reference}"),
            (reference, _) => write!(f, "{address}#{reference}:{subfolder}"),
        }
    }
}

/// A path that stays inside its source. The path of a `SKILL.md` stands for its folder.
pub fn checked_subfolder(text: &str) -> Result<String> {
    let mut parts: Vec<_> = text.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    parts.pop_if(|last| last.eq_ignore_ascii_case(MAIN_FILE));
    let path = parts.join("/");
    match skill::check_path(&path) {
        Err(why) if !path.is_empty() => {
            Err(Error::new(Code::Usage, format!("`{text}` cannot be a subfolder: {why}")))
        }
        _ => Ok(path),
    }
}

/// What was taken from where. It is unsigned, so it says where to look and proves nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub location: Location,
    pub commit: String,
    /// Of upstream's files, before any local edit.
    pub digest: Digest,
}

impl Origin {
    /// None for an origin that is not a git repository.
    pub fn parse(text: &str) -> Option<Result<Self>> {
        let (location, rest) = text.strip_suffix(')')?.rsplit_once(" (commit ")?;
        let (commit, digest) = rest.split_once(", digest ")?;
        let digest = digest.parse().ok()?;
        Some(Location::of_address(location).map(|location| Self { location, commit: commit.into(), digest }))
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (commit {}, digest {})", self.location, self.commit, self.digest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_name_a_repository_gives_an_origin_that_reads_back() {
        for (text, shown) in [
            ("acme/kit", "https://github.com/acme/kit.git"),
            ("acme/kit/skills/pdf/@release/1", "https://github.com/acme/kit.git#release/1:skills/pdf"),
            ("git@example.com:acme/kit#v1", "git@example.com:acme/kit#v1"),
            ("https://me:pw@example.com/kit?token=1#:a #(b)", "https://example.com/kit#:a #(b)"),
            ("https://example.com/tree/blob", "https://example.com/tree/blob"),
            ("https://example.com/a/b/c/-/tree/main/x%20y?z", "https://example.com/a/b/c.git#main:x y"),
            ("https://example.com/a/b/blob/main/pdf/SKILL.md#L3", "https://example.com/a/b.git#main:pdf"),
        ] {
            let location = Location::parse(text).unwrap().unwrap();
            let origin = Origin { location, commit: "1".repeat(40), digest: Digest::of("") }.to_string();
            let back = Origin::parse(&origin).unwrap().unwrap();
            assert_eq!((back.location.to_string(), back.to_string()), (shown.into(), origin));
        }
        for path in ["kit", "./a/b", "/a/b", "~/a", "../a"] {
            assert!(Location::parse(path).is_none(), "{path}");
        }
        for bad in ["ext::helper", "acme/kit/../x", "https://example.com/kit#main:../x"] {
            assert!(Location::parse(bad).unwrap().is_err(), "{bad}");
        }
    }
}
