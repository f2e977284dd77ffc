//! What `soul verify` found, as Markdown for a forge to show.

use soul::{
    registry::{Problem, Verification},
    skill::visible_line,
};

use super::verify::{cause, change, tally};

/// How many items a list has at most. GitHub drops a summary of over 1 MiB.
const LISTED: usize = 200;

pub fn markdown(found: &Verification) -> String {
    let outcome = if found.ok { "passed" } else { "failed" };
    let mut text = format!("## Soul: {outcome}\n\n{}, in registry `{}`.\n", tally(found), found.registry);
    let problem =
        |it: &Problem| format!("**{}** {}\n  - {}", it.code, literal(&cause(it)), literal(&it.hint));
    text.push_str(&section("Problems", &found.problems, problem));
    if let Some(comparison) = &found.comparison {
        text.push_str(&section("Changes", &comparison.changes, |step| literal(&change(step))));
        text.push_str(&section("Already in the base", &comparison.inherited, problem));
        let squash = if comparison.squash { " as a squash, which needs no trailers" } else { "" };
        text.push_str(&format!("\nChecked against `{}`{squash}.\n", comparison.base));
    }
    text
}

fn section<T>(title: &str, items: &[T], draw: impl Fn(&T) -> String) -> String {
    let mut list: String = items.iter().take(LISTED).map(|item| format!("- {}\n", draw(item))).collect();
    list.extend((items.len() > LISTED).then(|| format!("- and {} more\n", items.len() - LISTED)));
    if items.is_empty() { list } else { format!("\n### {title}\n\n{list}") }
}

/// A code span, in which no forge makes a link, a mention or an image of anything.
fn literal(text: &str) -> String {
    let text: String = visible_line(text).chars().take(500).collect();
    let longest = text.split(|it| it != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(longest + 1);
    format!("{fence} {text} {fence}")
}
