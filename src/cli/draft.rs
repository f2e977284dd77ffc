//! `soul draft` and `soul refine`: how an agent with a shell hands in its work.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, IsTerminal, Read},
    path::PathBuf,
};

use soul::{
    At, Code, Error, Result,
    registry::{Candidate, Submission},
    skill::{decode, limits},
};

use super::{Context, render};

/// Queue a new skill from an agent, with SKILL.md on stdin
#[derive(clap::Args)]
#[command(after_help = "Example:\n  soul draft deploy --file scripts/check.sh=./check.sh < SKILL.md")]
pub struct Draft {
    /// A name that is not in use
    name: String,
    #[command(flatten)]
    input: Input,
}

/// Queue an agent's change to a live skill or a candidate, with SKILL.md on stdin
#[derive(clap::Args)]
#[command(after_help = "Example:\n  soul view deploy --raw | sed s/staging/preview/ | soul refine deploy")]
pub struct Refine {
    /// A skill's name, or a candidate's id
    name: String,
    #[command(flatten)]
    input: Input,
}

#[derive(clap::Args)]
struct Input {
    /// Put the file SOURCE in the skill, as PATH
    #[arg(long = "file", value_name = "PATH=SOURCE", value_parser = pair)]
    files: Vec<(String, PathBuf)>,
}

impl Draft {
    pub fn run(self, cx: &Context) -> Result<()> {
        report(cx, &cx.registry()?.draft(&self.input.read(self.name)?)?)
    }
}

impl Refine {
    pub fn run(self, cx: &Context) -> Result<()> {
        report(cx, &cx.registry()?.refine(&self.input.read(self.name)?)?)
    }
}

fn report(cx: &Context, candidate: &Candidate) -> Result<()> {
    cx.output(candidate, |page| render::candidate(cx, page, candidate))?;
    cx.advise(&match &candidate.test {
        Some(test) if !test.passed => {
            format!(
                "it is kept, but blocked until its test passes; correct it with `soul refine {}`",
                candidate.word()
            )
        }
        _ => "it is not live until a person approves it, with `soul review`".into(),
    });
    Ok(())
}

fn pair(text: &str) -> Result<(String, PathBuf), &'static str> {
    let (path, source) = text.split_once('=').ok_or("it has no `=`")?;
    Ok((path.into(), source.into()))
}

impl Input {
    fn read(self, name: String) -> Result<Submission> {
        if io::stdin().is_terminal() {
            return Err(Error::new(Code::Usage, "the text of SKILL.md must come on stdin")
                .hint("add `< SKILL.md`, or start from a template with `soul new NAME`"));
        }
        let bytes = read_up_to(limits::MAIN_BYTES, io::stdin()).at("standard input")?;
        let bytes = bytes.ok_or_else(|| too_large("SKILL.md", limits::MAIN_BYTES))?;
        let content = decode(&bytes).ok_or_else(|| {
            Error::new(Code::Blocked, "standard input is not Unicode text").hint("save it as UTF-8")
        })?;
        let (mut files, mut room) = (BTreeMap::new(), limits::BYTES);
        for (path, source) in self.files {
            let bytes = fs::File::open(&source).and_then(|file| read_up_to(room, file)).at(&source)?;
            let bytes = bytes.ok_or_else(|| too_large("a skill", limits::BYTES))?;
            room -= bytes.len() as u64;
            if files.insert(path.clone(), bytes).is_some() {
                return Err(Error::new(Code::Usage, format!("--file names `{path}` twice")));
            }
        }
        Ok(Submission { name, content: content.into(), files })
    }
}

/// None if there is more, which may never end.
pub fn read_up_to(limit: u64, source: impl Read) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    let size = source.take(limit + 1).read_to_end(&mut bytes)?;
    Ok((size as u64 <= limit).then_some(bytes))
}

pub fn too_large(what: &str, limit: u64) -> Error {
    Error::new(Code::Limit, format!("{what} may hold {} MiB, and this is more", limit >> 20))
}
