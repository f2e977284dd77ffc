//! Keeps `docs/cli.md` equal to the program's own help.

use std::{env, fs, path::Path};

use crate::world::World;

/// Everything in the file after this line is generated.
const MARK: &str = "<!-- Generated below. Refresh with: INSTA_UPDATE=always cargo test cli_reference -->\n";

/// The help of `command` and of all under it.
fn reference(world: &World, command: &[&str]) -> String {
    let help = world.soul(&[command, &["-h"]].concat()).ok().stdout;
    let sections = help.trim_end().split("\n\n");
    let (own, lists): (Vec<_>, Vec<_>) = (
        sections.clone().filter(|it| command.is_empty() || !it.starts_with("Global options:")).collect(),
        sections
            .filter(|it| {
                let heading = it.lines().next().and_then(|line| line.strip_suffix(':'));
                heading.is_some_and(|it| {
                    !["Arguments", "Options", "Global options", "Example", "Examples"].contains(&it)
                })
            })
            .collect(),
    );
    let mut text =
        format!("\n## {}\n\n```text\n{}\n```\n", [&["soul"], command].concat().join(" "), own.join("\n\n"));
    let names = lists
        .iter()
        .flat_map(|list| list.lines())
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    for name in names.filter(|name| !["", "help"].contains(name)) {
        text += &reference(world, &[command, &[name]].concat());
    }
    text
}

#[test]
fn the_manual_is_the_help() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/cli.md");
    let written = fs::read_to_string(&path).unwrap();
    let wanted = [written.split_once(MARK).unwrap().0, MARK, &reference(&World::empty(), &[])].concat();
    if env::var("INSTA_UPDATE").is_ok_and(|it| it == "always") {
        fs::write(&path, wanted).unwrap();
    } else {
        assert!(written == wanted, "docs/cli.md is out of date. {MARK}");
    }
}
