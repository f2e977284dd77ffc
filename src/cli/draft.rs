//! `soul draft` and `soul refine`: how an agent with a shell hands in its work.

use std::{collections::BTreeMap, fs, path::PathBuf};

use soul::{
    At, Code, Error, Registry, Result,
    registry::{Candidate, Submission},
    skill::{decode, limits},
};

use super::{
    Context,
    input::{piped, read_up_to, too_large},
    render, terminal,
};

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
        hand_in(cx, self.name, self.input, Registry::draft)
    }
}

impl Refine {
    pub fn run(self, cx: &Context) -> Result<()> {
        hand_in(cx, self.name, self.input, Registry::refine)
    }
}

fn hand_in(
    cx: &Context,
    name: String,
    input: Input,
    queue: fn(&Registry, &Submission) -> Result<Candidate>,
) -> Result<()> {
    let (registry, submission) = (cx.registry()?, input.read(name)?);
    let candidate = terminal::working("Checking", || queue(&registry, &submission))?;
    cx.output(&candidate, |page| render::candidate(cx, page, &candidate))?;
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
        let bytes = piped("SKILL.md", limits::MAIN_BYTES)?.ok_or_else(|| {
            Error::new(Code::Usage, "the text of SKILL.md must come on stdin")
                .hint("add `< SKILL.md`, or start from a template with `soul new NAME`")
        })?;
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
