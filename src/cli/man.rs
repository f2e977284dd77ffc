//! `soul man`: the help, as manual pages.

use std::{
    fs,
    path::{Path, PathBuf},
};

use clap::{Command, CommandFactory};
use clap_mangen::roff::{Roff, roman};
use serde_json::json;
use soul::{At, Result};

use super::{
    Cli, Context,
    terminal::{count, line},
};

/// Print the manual page, or write one for each command
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  soul man | man -l -\n  soul man ~/.local/share/man/man1")]
pub struct Man {
    /// The folder for all the pages, which is made if need be
    dir: Option<PathBuf>,
}

impl Man {
    pub fn run(self, cx: &Context) -> Result<()> {
        let mut command = Cli::command().disable_help_subcommand(true);
        command.build();
        let Some(dir) = self.dir else {
            let (_, text) = render(&command)?;
            return cx.output(&json!({ "text": text }), |page| page.say(text.trim_end()));
        };
        fs::create_dir_all(&dir).at(&dir)?;
        let files = write_all(&command, &dir)?;
        cx.output(&json!({ "path": dir.to_string_lossy(), "files": files }), |page| {
            page.say(format_args!("wrote {} to {}", count(files.len(), "page"), line(dir.display())));
        })
    }
}

/// Writes the pages of `command` and of all under it, and returns their names.
fn write_all(command: &Command, dir: &Path) -> Result<Vec<String>> {
    let (name, text) = render(command)?;
    fs::write(dir.join(&name), text).at(dir.join(&name))?;
    let mut names = vec![name];
    for inner in command.get_subcommands() {
        names.extend(write_all(inner, dir)?);
    }
    Ok(names)
}

/// One page's file name and text.
fn render(command: &Command) -> Result<(String, String)> {
    // clap would run the examples together as one paragraph.
    let page = clap_mangen::Man::new(command.clone().after_help(None));
    // Unquoted, an empty date would give its place to the next field.
    let page = page.date(r#""""#);
    let (page, mut text) = (page.source(concat!("Soul ", env!("CARGO_PKG_VERSION"))), Vec::new());
    page.render(&mut text).at("the manual")?;
    let mut rest = Roff::new();
    for part in command.get_after_help().map(ToString::to_string).iter().flat_map(|it| it.split("\n\n")) {
        match part.split_once(":\n") {
            Some((heading, lines)) => {
                rest.control("SH", [heading.to_uppercase().as_str()]).control("nf", []);
                rest.text([roman(lines)]).control("fi", [])
            }
            None => rest.control("SH", ["NOTES"]).text([roman(part)]),
        };
    }
    Ok((page.get_filename(), format!("{}{}", String::from_utf8_lossy(&text), rest.to_roff())))
}
