//! The README's examples, typed at a terminal in an empty home, and what it says that they print.

use std::{env, path::Path};

use regex::Regex;

use crate::{cli_terminal::Terminal, run::SOUL, world::World};

const PASSPHRASE: &str = "correct horse";

/// A command, and what the README shows below it if it shows output.
struct Example {
    line: &'static str,
    shown: Option<Vec<&'static str>>,
}

fn examples() -> Vec<Example> {
    let mut examples = Vec::new();
    for block in include_str!("../../README.md").split("```").skip(1).step_by(2) {
        let (language, text) = block.split_once('\n').unwrap();
        for line in text.lines() {
            match (language, line.strip_prefix("$ ")) {
                ("sh", _) => examples.push(Example { line, shown: None }),
                ("console", Some(line)) => examples.push(Example { line, shown: Some(Vec::new()) }),
                ("console", None) => examples.last_mut().unwrap().shown.as_mut().unwrap().push(line),
                _ => {}
            }
        }
    }
    examples
}

/// Starts `line` in a shell that has `soul` on its path, and says how it ended.
fn start(world: &World, line: &str) -> Terminal {
    let mut shell = world.command("sh");
    let path = format!("{}:{}", Path::new(SOUL).parent().unwrap().display(), env::var("PATH").unwrap());
    shell
        .env("PATH", path)
        .env("PAGER", "")
        .env("NO_COLOR", "1")
        .env("TERM", "dumb")
        .current_dir(&world.home_dir);
    shell.args(["-c", &format!("{line}\necho \"[exit $?]\"")]);
    Terminal::start(shell)
}

/// Runs `line` to its end, agreeing to all that it asks. Returns the screen, and the exit code.
fn run(world: &World, line: &str) -> (String, String) {
    let (mut terminal, mut screen) = (start(world, line), String::new());
    let questions: &[_] = match line.split(' ').nth(1) {
        Some("key") => &[("passphrase): ", PASSPHRASE), ("again: ", PASSPHRASE)],
        Some("approve" | "revert") => &[("[y/N] ", "y"), ("Enter passphrase", ""), (": ", PASSPHRASE)],
        _ => &[],
    };
    for (question, answer) in questions {
        screen +=
            &if answer.is_empty() { terminal.sees(question) } else { terminal.answers(question, answer) };
        screen += question;
    }
    screen += &terminal.sees("[exit ");
    // Newer releases of OpenSSH name the key when they ask.
    let screen = Regex::new(r#"(passphrase) for "[^"]*""#).unwrap().replace_all(&screen, "$1");
    (screen.replace(world.home_dir.to_str().unwrap(), "/home/you"), terminal.sees("]"))
}

#[test]
fn the_examples_do_what_the_readme_shows() {
    let (world, mut watcher, mut compared) = (World::empty(), None, 0);
    for Example { line, shown } in examples() {
        if let Some(arguments) = line.strip_prefix("cargo run --release -- ") {
            watcher.insert(start(&world, &format!("exec soul {arguments}"))).sees("the dashboard is at");
        }
        if line.starts_with("cargo ") {
            continue;
        }
        let (screen, code) = run(&world, line);
        assert_eq!(code, if line.starts_with("grep") { "1" } else { "0" }, "{line}\n{screen}");
        if line.starts_with("echo") {
            watcher.as_mut().unwrap().sees("captured");
        }
        let Some(shown) = shown else { continue };
        // A terminal's width cuts a table's line short, and this terminal has none.
        let is_same = |(real, shown): (&str, &&str)| match shown.strip_suffix('…') {
            Some(start) => real.starts_with(start),
            None => real.trim_end() == *shown,
        };
        let matches = screen.lines().count() == shown.len() && screen.lines().zip(&shown).all(is_same);
        assert!(matches, "the README should show:\n$ {line}\n{screen}");
        compared += shown.len();
    }
    assert!(compared > 0);
}
