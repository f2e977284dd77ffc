//! Checks on the bytes of every file: encoding, secrets, hidden text, and downloads piped to a shell.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::{
    File, Finding, Level, Secret, decode,
    files::is_main,
    find_secrets,
    finding::Findings,
    hidden::{Unseen, unseen},
    text::line_at,
};

pub(super) const SECRET: (Level, &str) = (Level::Hold, "secret");
pub(super) const HIDDEN_TEXT: (Level, &str) = (Level::Hold, "hidden-text");

const SCRIPT_EXTENSIONS: &[&str] =
    &["rhai", "sh", "bash", "zsh", "fish", "py", "js", "mjs", "cjs", "rb", "pl", "php", "ps1", "bat", "cmd"];
const PROSE_EXTENSIONS: &[&str] = &["md", "mdx", "markdown", "txt", "rst"];

/// Checks one file's name and content.
pub(super) fn file(File { path, bytes, .. }: &File, findings: &mut Findings) {
    value(path, "the file's name", (path, None), findings);
    if let Some(text) = decode(bytes) {
        secrets(path, text.as_bytes(), findings);
        return readable(path, &text, findings);
    }

    // Without its zero bytes, UTF-16 or UTF-32 that has no mark shows its ASCII.
    if !secrets(path, bytes, findings) && bytes.contains(&0) {
        secrets(path, &Vec::from_iter(bytes.iter().copied().filter(|&byte| byte != 0)), findings);
    }
    let extension = path.rsplit_once('.').map_or("", |(_, extension)| extension).to_ascii_lowercase();
    let is_essential = is_main(path) || SCRIPT_EXTENSIONS.contains(&&*extension) || bytes.starts_with(b"#!/");
    if is_essential || PROSE_EXTENSIONS.contains(&&*extension) {
        let level = if is_essential { Level::Error } else { Level::Warning };
        let (offset, cause) = match str::from_utf8(bytes) {
            Ok(text) => (
                text.find('\0').unwrap_or(0),
                "has a NUL character, so it is not text; save it as UTF-8 with none",
            ),
            Err(error) => (error.valid_up_to(), "not Unicode text; save it as UTF-8"),
        };
        findings.push(Finding::new(level, "encoding", cause).at(path, Some(line_at(bytes, offset))));
    } else if !is_mostly_text(bytes) {
        return;
    }
    // One stray byte must not be a way to get the rest past these checks.
    readable(path, &String::from_utf8_lossy(bytes).replace('\0', ""), findings);
}

/// Whether fewer than one byte in a hundred is a zero or is not UTF-8.
fn is_mostly_text(bytes: &[u8]) -> bool {
    let strays = bytes.utf8_chunks().flat_map(|chunk| {
        chunk.valid().bytes().filter(|&byte| byte == 0).chain(chunk.invalid().iter().copied())
    });
    strays.take(bytes.len() / 100 + 1).count() <= bytes.len() / 100
}

/// Checks a short text that is not a file's content. `what` names it.
pub(super) fn value(text: &str, what: &str, (path, line): (&str, Option<u32>), findings: &mut Findings) {
    let mut hold = |(level, code), message: String| {
        findings.push(Finding::new(level, code, format!("{what} has {message}")).at(path, line));
    };
    if let Some(secret) = find_secrets(text.as_bytes()).first() {
        hold(SECRET, describe_secret(secret));
    }
    if let Some((_, c, kind)) = unseen(text).find(|&(.., kind)| kind != Unseen::Control) {
        hold(HIDDEN_TEXT, describe_unseen(c, kind));
    }
}

/// Reports the secrets in a file, and says whether there were any.
pub(super) fn secrets(path: &str, bytes: &[u8], findings: &mut Findings) -> bool {
    let secrets = find_secrets(bytes);
    let described = secrets
        .iter()
        .map(|secret| (secret.range.start, format!("{}; remove it and revoke it", describe_secret(secret))));
    findings.in_file(SECRET, (path, bytes), described);
    !secrets.is_empty()
}

fn describe_secret(Secret { kind, range }: &Secret) -> String {
    format!("a likely secret ({kind}, {} characters)", range.len())
}

fn describe_unseen(c: char, kind: Unseen) -> String {
    let what = match kind {
        Unseen::Control => "a control character, which can change what a terminal shows",
        Unseen::Bidi => "a direction control, which shows text in another order than an agent reads it",
        Unseen::Tag => "a tag character, which an agent reads and a person cannot see",
        Unseen::ZeroWidth => "an invisible character",
    };
    format!("U+{:04X}, {what}", u32::from(c))
}

fn readable(path: &str, text: &str, findings: &mut Findings) {
    let file = (path, text.as_bytes());
    // Carriage returns and form feeds are ordinary layout.
    let suspects = || unseen(text).filter(|(_, c, _)| !c.is_ascii_whitespace());
    if suspects().next().is_some() {
        let described = |(at, c, kind)| (at, describe_unseen(c, kind));
        let mut line_end = 0;
        let hidden = suspects().filter(|&(at, _, kind)| {
            let is_first_on_line = kind != Unseen::Control && at >= line_end;
            if is_first_on_line {
                line_end = text[at..].find('\n').map_or(text.len(), |length| at + length);
            }
            is_first_on_line
        });
        findings.in_file(HIDDEN_TEXT, file, hidden.map(described));
        let control = suspects().filter(|&(.., kind)| kind == Unseen::Control).take(1);
        findings.in_file((Level::Warning, "control-character"), file, control.map(described));
    }

    let message = "a merge left both sides here; keep one and delete the markers";
    findings.in_file((Level::Error, "conflict"), file, conflicts(text).map(|at| (at, message.into())));

    let message = "runs a download as a program, so what runs is not what was reviewed";
    let piped = piped_downloads(text).chain(substituted_downloads(text)).map(|at| (at, message.into()));
    findings.in_file((Level::Warning, "pipe-to-shell"), file, piped);
}

/// The lines at which a rebase opened a conflict. Git's own markers pass, as a skill may teach them.
fn conflicts(text: &str) -> impl Iterator<Item = usize> {
    const MARKER: &str = "<<<<<<< candidate";
    static MARKERS: LazyLock<Finder> = LazyLock::new(|| Finder::new(MARKER));
    MARKERS.find_iter(text.as_bytes()).filter(move |&at| {
        (at == 0 || text[..at].ends_with('\n')) && text[at + MARKER.len()..].starts_with(['\r', '\n'])
    })
}

/// The part of the line just before `at`. It is short, so that long lines stay cheap.
fn line_before(text: &str, at: usize) -> &str {
    let near = &text[text.ceil_char_boundary(at.saturating_sub(300))..at];
    let near = near.trim_end().strip_suffix('\\').unwrap_or(near);
    near.rsplit('\n').next().unwrap_or(near)
}

fn is_shell(command: &str) -> bool {
    const SHELLS: &[&str] = &["sh", "bash", "zsh", "dash", "ksh", "fish", "iex", "Invoke-Expression"];
    let name = command.rsplit('/').next().unwrap_or(command);
    SHELLS.iter().any(|shell| shell.eq_ignore_ascii_case(name))
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && !matches!(c, '-' | '/'))
        .filter(|word| !word.is_empty())
}

/// `curl … | sh`
fn piped_downloads(text: &str) -> impl Iterator<Item = usize> {
    const DOWNLOADERS: &[&str] = &["curl", "wget", "iwr", "irm", "Invoke-WebRequest", "Invoke-RestMethod"];
    // No text is searched twice, however many pipes follow it.
    let mut searched = 0;
    memchr::memchr_iter(b'|', text.as_bytes()).filter(move |&at| {
        let after = &text[at + 1..text.floor_char_boundary(at + 40)];
        let mut command = words(after).take(3).skip_while(|&word| word == "sudo" || word.starts_with('-'));
        let is_command =
            after.trim_start_matches(' ').starts_with(|c: char| c.is_ascii_alphabetic() || c == '/');
        if !is_command || !command.next().is_some_and(is_shell) {
            return false;
        }
        let start = std::mem::replace(&mut searched, at);
        words(line_before(&text[start..], at - start)).any(|word| DOWNLOADERS.contains(&word))
    })
}

/// `sh -c "$(curl …)"` and `bash <(curl …)`
fn substituted_downloads(text: &str) -> impl Iterator<Item = usize> {
    static CALLS: LazyLock<[Finder; 2]> = LazyLock::new(|| ["(curl ", "(wget "].map(Finder::new));
    CALLS.iter().flat_map(move |call| call.find_iter(text.as_bytes())).filter(move |&at| {
        let runner = words(line_before(text, at)).rfind(|word| !word.starts_with('-'));
        runner.is_some_and(|runner| is_shell(runner) || matches!(runner, "eval" | "source"))
    })
}
