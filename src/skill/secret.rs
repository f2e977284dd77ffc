//! Finding credentials in any bytes.
//!
//! A false alarm holds a skill, so only shapes that an issuer has made recognisable count, and only with a
//! value that looks drawn at random. There is no regular expression here: compiling one would cost more than
//! all else that a short command does.

use std::{borrow::Cow, ops::Range, sync::LazyLock};

use memchr::memmem::{self, Finder};
use serde::Serialize;

/// A credential found in some bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Secret {
    /// What it is, such as `GitHub token`.
    pub kind: &'static str,
    /// Where it is. Both ends are at ASCII characters.
    pub range: Range<usize>,
}

/// A kind of token: a prefix, then `length` letters, digits or characters of `extra`.
struct Shape {
    kind: &'static str,
    prefixes: &'static [&'static str],
    extra: &'static str,
    length: Range<usize>,
}

const fn shape(
    kind: &'static str,
    prefixes: &'static [&'static str],
    extra: &'static str,
    length: Range<usize>,
) -> Shape {
    Shape { kind, prefixes, extra, length }
}

const SHAPES: &[Shape] = &[
    shape("AWS access key", &["AKIA", "ASIA"], "", 16..17),
    shape("GitHub token", &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"], "", 36..256),
    shape("GitHub token", &["github_pat_"], "_", 60..256),
    shape("GitLab token", &["glpat-", "gldt-", "glrt-"], "_-", 20..256),
    shape("Anthropic key", &["sk-ant-"], "_-", 40..256),
    shape("OpenAI key", &["sk-proj-", "sk-svcacct-", "sk-admin-"], "_-", 40..256),
    shape("OpenRouter key", &["sk-or-v1-"], "", 64..65),
    shape("API key", &["sk-"], "", 32..65),
    shape("Google API key", &["AIza"], "_-", 35..36),
    shape("Google client secret", &["GOCSPX-"], "_-", 28..29),
    shape("Slack token", &["xoxb-", "xoxp-", "xoxa-", "xoxs-", "xapp-"], "-", 30..256),
    shape("Slack webhook", &["hooks.slack.com/services/"], "/", 40..64),
    shape("Stripe key", &["sk_live_", "rk_live_"], "", 24..256),
    shape("npm token", &["npm_"], "", 36..37),
    shape("PyPI token", &["pypi-AgE"], "_-", 50..512),
    shape("Hugging Face token", &["hf_"], "", 34..35),
    shape("Groq key", &["gsk_"], "", 52..53),
    shape("xAI key", &["xai-"], "", 80..81),
    shape("NVIDIA key", &["nvapi-"], "_-", 60..80),
    shape("SendGrid key", &["SG."], "_-.", 66..67),
    shape("DigitalOcean token", &["dop_v1_"], "", 64..65),
    shape("Docker token", &["dckr_pat_"], "_-", 27..64),
    shape("Shopify token", &["shpat_", "shpss_"], "", 32..33),
    shape("age key", &["AGE-SECRET-KEY-1"], "", 58..59),
];

/// No token is shorter, prefix included.
const SHORTEST: usize = 20;

/// The secrets in `bytes`, in order and not overlapping. Placeholders in documentation are not secrets.
pub fn find_secrets(bytes: &[u8]) -> Vec<Secret> {
    let mut found: Vec<_> = tokens(bytes).chain(private_keys(bytes)).chain(url_passwords(bytes)).collect();
    found.sort_by_key(|secret| secret.range.start);
    found.dedup_by(|next, kept| {
        let overlaps = next.range.start < kept.range.end;
        if overlaps {
            kept.range.end = kept.range.end.max(next.range.end);
        }
        overlaps
    });
    found
}

/// `text` with each secret replaced by its kind, as in `[GitHub token]`.
pub fn mask_secrets(text: &str) -> Cow<'_, str> {
    let (mut masked, mut done) = (String::new(), 0);
    for Secret { kind, range } in find_secrets(text.as_bytes()) {
        masked.extend([&text[done..range.start], "[", kind, "]"]);
        done = range.end;
    }
    if done == 0 { text.into() } else { (masked + &text[done..]).into() }
}

fn tokens(bytes: &[u8]) -> impl Iterator<Item = Secret> {
    long_words(bytes).flat_map(move |word| {
        let starts = (word.start..=word.end - SHORTEST).filter(|&at| may_be_prefix(bytes[at], bytes[at + 1]));
        let prefixed = starts.filter(|&at| starts_token(&bytes[..at])).filter_map(|at| token_at(bytes, at));
        prefixed.chain(aws_secret_in(bytes, word))
    })
}

/// Whether some prefix begins with these two ASCII bytes, which rules out nearly every place at once.
fn may_be_prefix(first: u8, second: u8) -> bool {
    static SECONDS: LazyLock<[u128; 128]> = LazyLock::new(|| {
        let mut seconds = [0; 128];
        for prefix in SHAPES.iter().flat_map(|shape| shape.prefixes).map(|prefix| prefix.as_bytes()) {
            seconds[usize::from(prefix[0])] |= 1 << prefix[1];
        }
        seconds
    });
    SECONDS[usize::from(first)] >> second & 1 == 1
}

/// Runs of token characters that are long enough to hold one. Looking from the far end of each window lets
/// most bytes of prose go unread.
fn long_words(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    const IN_WORD: [bool; 256] = {
        let (mut table, mut byte) = ([false; 256], 0_u8);
        while byte.is_ascii() {
            table[byte as usize] =
                byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.' | b'/' | b'+');
            byte += 1;
        }
        table
    };
    let is_gap = |&byte: &u8| !IN_WORD[usize::from(byte)];
    let mut start = 0;
    std::iter::from_fn(move || {
        while let Some(gap) = bytes.get(start..start + SHORTEST)?.iter().rposition(is_gap) {
            start += gap + 1;
        }
        let word = start..bytes[start..].iter().position(is_gap).map_or(bytes.len(), |length| start + length);
        start = word.end;
        Some(word)
    })
}

/// Whether a token may follow `before`: not in mid-word, unless that is an escape such as `\n` or `%3D`.
fn starts_token(before: &[u8]) -> bool {
    matches!(before, [.., b'\\', _] | [.., b'%', _, _])
        || !before.last().is_some_and(u8::is_ascii_alphanumeric)
}

fn token_at(bytes: &[u8], at: usize) -> Option<Secret> {
    let rest = &bytes[at..];
    SHAPES.iter().find_map(|shape| {
        let prefix =
            shape.prefixes.iter().find(|prefix| rest.iter().take(prefix.len()).eq(prefix.as_bytes()))?;
        let value = leading(&rest[prefix.len()..], shape.extra, shape.length.end);
        // A full stop after a token ends the sentence.
        let value = value.strip_suffix(b".").unwrap_or(value);
        (shape.length.contains(&value.len()) && looks_random(value))
            .then(|| Secret { kind: shape.kind, range: at..at + prefix.len() + value.len() })
    })
}

/// These have no prefix, so they are known by the name that they are assigned to.
fn aws_secret_in(bytes: &[u8], word: Range<usize>) -> Option<Secret> {
    const LENGTH: usize = 40;
    if word.len() < LENGTH {
        return None;
    }
    let (at, value) = (word.start, leading(&bytes[word], "/+", LENGTH + 1));
    let is_labelled = || {
        let mut label = bytes[at.saturating_sub(32)..at].to_ascii_lowercase();
        label.retain(u8::is_ascii_alphanumeric);
        label.ends_with(b"secretaccesskey") || label.ends_with(b"awssecretkey")
    };
    (value.len() == LENGTH && is_labelled() && looks_random(value))
        .then(|| Secret { kind: "AWS secret key", range: at..at + LENGTH })
}

/// PEM, OpenSSH and PGP keys, also when indented, quoted, or on one line with `\n` escapes.
fn private_keys(bytes: &[u8]) -> impl Iterator<Item = Secret> {
    static LABEL: LazyLock<Finder> = LazyLock::new(|| Finder::new("PRIVATE KEY"));
    LABEL.find_iter(bytes).filter_map(move |label| {
        let near = label.saturating_sub(32);
        let start = near + memmem::rfind(&bytes[near..label], b"-----BEGIN ")?;
        let rest = &bytes[label..];
        let body = label + memmem::find(&rest[..rest.len().min(32)], b"-----")? + "-----".len();
        let block =
            &bytes[body..memmem::find(&bytes[body..], b"-----").map_or(bytes.len(), |end| body + end)];

        let is_base64 =
            |line: &[u8]| leading(line, "/+", line.len()) == line && line.iter().any(u8::is_ascii_uppercase);
        let mut lines = long_words(block).filter(|line| line.len() >= 40 && is_base64(&block[line.clone()]));
        let first = lines.next().filter(|first| first.start < 256)?;
        let last = lines.last().unwrap_or(first.clone());
        // Keys begin with fixed headers full of zeros, so they do not look random.
        let is_real = !names_itself_fake(&block[first.clone()]) && variety(&block[first]) >= 12;
        let end = last.end + leading(&block[last.end..], "/+=\\\r\n\t ", 128).trim_ascii_end().len();
        is_real.then(|| Secret { kind: "private key", range: start..body + end })
    })
}

/// The password of `scheme://user:password@host`, if a machine made it.
fn url_passwords(bytes: &[u8]) -> impl Iterator<Item = Secret> {
    static SCHEME_END: LazyLock<Finder> = LazyLock::new(|| Finder::new("://"));
    SCHEME_END.find_iter(bytes).filter_map(move |at| {
        let user = at + "://".len();
        let start = user + leading(&bytes[user..], "_-.%", 128).len() + 1;
        let password = leading(bytes[start - 1..].strip_prefix(b":")?, "_-.%+=~!", 256);
        let range = start..start + password.len();
        let is_mixed = [u8::is_ascii_digit, u8::is_ascii_lowercase].iter().all(|is| password.iter().any(is));
        (bytes.get(range.end) == Some(&b'@') && password.len() >= 16 && is_mixed && looks_random(password))
            .then_some(Secret { kind: "password in a URL", range })
    })
}

/// The letters, digits and `extra` characters that `bytes` begins with, up to `most`.
fn leading<'a>(bytes: &'a [u8], extra: &str, most: usize) -> &'a [u8] {
    let is_allowed = |byte: &&u8| byte.is_ascii_alphanumeric() || extra.as_bytes().contains(byte);
    &bytes[..bytes.iter().take(most).take_while(is_allowed).count()]
}

/// False for what people type in place of a secret: `xxxxxxxx`, `12345678`, `your-token-here`.
fn looks_random(value: &[u8]) -> bool {
    let has_run =
        |step: u8| value.windows(8).any(|run| run.windows(2).all(|w| w[1] == w[0].wrapping_add(step)));
    let is_words = value.iter().all(|&byte| byte.is_ascii_lowercase() || b"-_".contains(&byte));
    !is_words && variety(value) >= 6 && !has_run(0) && !has_run(1) && !names_itself_fake(value)
}

fn names_itself_fake(value: &[u8]) -> bool {
    const WORDS: &[&str] = &[
        "example",
        "sample",
        "placeholder",
        "redacted",
        "dummy",
        "changeme",
        "password",
        "xxxxx",
        "your_",
        "your-",
    ];
    let value = value.to_ascii_lowercase();
    WORDS.iter().any(|word| memmem::find(&value, word.as_bytes()).is_some())
}

/// How many different ASCII characters there are.
fn variety(value: &[u8]) -> u32 {
    value.iter().fold(0_u128, |seen, byte| seen | 1 << (byte & 0x7F)).count_ones()
}
