//! Deciding which words of a command may be kept. Whatever is not plainly harmless becomes a placeholder.
//!
//! This is stricter than [`find_secrets`], since a false alarm here costs only a parameter.

use std::sync::LazyLock;

use crate::skill::find_secrets;

pub const SECRET: &str = "<secret>";
const PATH: &str = "<path>";
const TEXT: &str = "<text>";

const WORD_BYTES: usize = 100;
/// After a word with one of these in it, any value may be a credential.
const SENSITIVE: &[&str] =
    &["auth", "bearer", "cookie", "cred", "key", "login", "pass", "pwd", "secret", "token"];
/// Programs that take a password behind a one-letter flag, or behind none.
#[rustfmt::skip]
const TAKE_PASSWORDS: &[&str] = &[
    "7z", "echo", "ldapadd", "ldapmodify", "ldapsearch", "mariadb", "mongo", "mongodump", "mongorestore",
    "mongosh", "mysql", "mysqladmin", "mysqldump", "printf", "rabbitmqctl", "redis-cli", "smbclient",
    "sqlcmd", "sqlplus", "unzip", "zip",
];
/// The only absolute paths that say nothing of the user.
const SYSTEM_FOLDERS: &[&str] = &["/dev/", "/etc/", "/usr/"];
const HOME_MARKS: &[&str] = &["/home/", "/Users/", "/root/", "\\Users", "$HOME", "${HOME", "~/"];
const REDIRECTIONS: &[&str] = &["<", ">", ">>", "2>", "&>"];

/// Whether `word` stands for something that was not kept.
pub fn is_placeholder(word: &str) -> bool {
    word.len() > 2 && word.starts_with('<') && word.ends_with('>')
}

/// A flag or variable with its `=`, and its value. The first is empty for any other word.
pub fn split_value(word: &str) -> (&str, &str) {
    let is_name = |name: &str| name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.".contains(&it));
    word.find('=').filter(|&at| at > 0 && is_name(&word[..at])).map_or(("", word), |at| word.split_at(at + 1))
}

/// `NAME=value` before a program. The name decides for this value alone.
pub fn variable(word: &str) -> String {
    let (name, value) = split_value(word);
    labelled(name, value, is_sensitive(name))
}

/// The program as it may be shown: by its file's name, if its folder may not be.
pub fn program(word: &str) -> Option<&str> {
    let word = unquoted(word);
    let name = word.rsplit('/').next().filter(|name| !name.is_empty())?;
    [word, name].into_iter().find(|it| hidden(it).is_none())
}

/// The arguments of `program`, a word for each. The first `named` say what it does, and are no values.
pub fn arguments(program: &str, words: &[&str], named: usize) -> Vec<String> {
    let mut is_wary = TAKE_PASSWORDS.contains(&program) || is_sensitive(program);
    let scrub = |(at, &word): (usize, &&str)| {
        let word = unquoted(word);
        let (name, value) = split_value(word);
        let is_flag = name.is_empty() && word.starts_with('-');
        let is_user = ["curl", "http", "wget"].contains(&program)
            && ["-u", "-U", "-a", "-b", "--user", "--proxy-user"].iter().any(|it| word.starts_with(it));
        is_wary |= is_user;
        let kept = if REDIRECTIONS.contains(&word) {
            word.into()
        } else if is_flag && is_wary && !word.starts_with("--") && word.len() > 2 {
            format!("{}{SECRET}", word.get(..2).filter(|it| hidden(it).is_none()).unwrap_or("-"))
        } else {
            labelled(name, value, at >= named && !is_flag && (is_wary || is_sensitive(name)))
        };
        // A file such as `tests/auth.rs` announces no credential.
        is_wary |= is_sensitive(word) && (!word.contains('.') || word.contains([':', '=']) || named > 1);
        kept
    };
    words.iter().enumerate().map(scrub).collect()
}

fn labelled(name: &str, value: &str, is_secret: bool) -> String {
    if hidden(name).is_some() || !name.is_empty() && value.bytes().all(|it| it == b'=') && name.len() > 12 {
        return SECRET.into();
    }
    let value = unquoted(value);
    format!("{name}{}", if is_secret { SECRET } else { hidden(value).unwrap_or(value) })
}

fn unquoted(word: &str) -> &str {
    let inside = |quote| word.strip_prefix(quote)?.strip_suffix(quote);
    // In single quotes a dollar is no variable, and an empty word needs its quotes.
    let inner = inside('"').or(inside('\'').filter(|it| !it.contains('$')));
    inner.filter(|it| !it.is_empty() && !it.contains(['*', '>', '<'])).unwrap_or(word)
}

fn is_sensitive(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    SENSITIVE.iter().any(|it| word.contains(it))
}

/// The placeholder for `word`, unless it may be kept.
fn hidden(word: &str) -> Option<&'static str> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_./:=@+,*${}~^".contains(&byte);
    let has_login = word.split_once('@').is_some_and(|(before, _)| before.contains(':'));
    if is_private_path(word) {
        Some(PATH)
    } else if word.len() > WORD_BYTES || !word.bytes().all(is_plain) {
        Some(TEXT)
    } else {
        let is_labelled =
            word.rsplit_once([':', '=']).is_some_and(|(it, rest)| is_sensitive(it) && !rest.is_empty());
        (has_login || is_labelled || looks_random(word) || !find_secrets(word.as_bytes()).is_empty())
            .then_some(SECRET)
    }
}

fn is_private_path(word: &str) -> bool {
    static HOME: LazyLock<Option<String>> =
        LazyLock::new(|| std::env::home_dir()?.to_str().filter(|it| it.len() > 1).map(String::from));
    word.starts_with('~')
        || word.starts_with('/') && !SYSTEM_FOLDERS.iter().any(|it| word.starts_with(it))
        || HOME_MARKS.iter().copied().chain(HOME.as_deref()).any(|it| word.contains(it))
}

/// Whether some run of letters and digits is too long or too mixed to be a word, as keys and hashes are.
fn looks_random(word: &str) -> bool {
    let class = |byte: u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    word.split(|it: char| !it.is_ascii_alphanumeric()).any(|run| {
        let switches = run.as_bytes().windows(2).filter(|it| class(it[0]) != class(it[1])).count();
        let has_digit = run.bytes().any(|it| it.is_ascii_digit());
        run.len() >= 24 || has_digit && (run.len() >= 12 || run.len() >= 8 && switches >= 3)
    })
}
