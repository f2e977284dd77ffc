//! Characters that a model reads but a reviewer cannot see, told apart from their honest uses.

use std::{borrow::Cow, fmt::Write};

/// The only tag sequences that draw anything: the flags of England, Scotland and Wales.
const FLAGS: [&str; 3] = [
    "\u{1F3F4}\u{E0067}\u{E0062}\u{E0065}\u{E006E}\u{E0067}\u{E007F}",
    "\u{1F3F4}\u{E0067}\u{E0062}\u{E0073}\u{E0063}\u{E0074}\u{E007F}",
    "\u{1F3F4}\u{E0067}\u{E0062}\u{E0077}\u{E006C}\u{E0073}\u{E007F}",
];

/// How a character escapes the eye.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unseen {
    /// It commands a terminal.
    Control,
    /// It reorders the text around it.
    Bidi,
    /// It is an invisible copy of an ASCII character.
    Tag,
    /// It takes no room.
    ZeroWidth,
}

/// `text` with every character that could hide or forge something written out, as in `<U+202E>`.
///
/// Line ends and tabs stay, and CRLF becomes LF. So do emoji sequences, and joiners in scripts that need them.
pub fn visible(text: &str) -> Cow<'_, str> {
    let mut shown = String::new();
    let mut done = 0;
    for (at, c, _) in unseen(text) {
        shown += &text[done..at];
        done = at + c.len_utf8();
        if !text[at..].starts_with("\r\n") {
            write!(shown, "<U+{:04X}>", u32::from(c)).expect("a string takes any text");
        }
    }
    if done == 0 { text.into() } else { (shown + &text[done..]).into() }
}

/// [`visible`], with a space for each line end and tab.
pub fn visible_line(text: &str) -> Cow<'_, str> {
    let text = visible(text);
    match memchr::memchr2(b'\n', b'\t', text.as_bytes()) {
        Some(_) => text.replace(['\n', '\t'], " ").into(),
        None => text,
    }
}

/// Each unseen character that has no honest reason to be where it is, with its offset.
pub(super) fn unseen(text: &str) -> impl Iterator<Item = (usize, char, Unseen)> {
    // Whole blocks of ordinary ASCII are passed over at once; a fold with no early exit is vectorised.
    const BLOCK: usize = 64;
    let is_notable =
        |byte: u8| (byte >= 0xC0) | (byte == 0x7F) | ((byte < b' ') & (byte != b'\n') & (byte != b'\t'));
    let blocks = text.as_bytes().chunks(BLOCK).enumerate();
    blocks
        .filter(move |(_, block)| block.iter().fold(false, |any, &byte| any | is_notable(byte)))
        .flat_map(|(index, block)| (index * BLOCK..).zip(block))
        .filter(move |&(_, &byte)| is_notable(byte))
        .filter_map(move |(at, _)| {
            let c = text[at..].chars().next()?;
            classify(c).filter(|_| !is_honest(text, at, c)).map(|kind| (at, c, kind))
        })
}

fn classify(c: char) -> Option<Unseen> {
    Some(match u32::from(c) {
        0x09 | 0x0A => return None,
        0x00..=0x1F | 0x7F..=0x9F | 0x2028 | 0x2029 => Unseen::Control,
        0x061C | 0x200E | 0x200F | 0x202A..=0x202E | 0x2066..=0x2069 => Unseen::Bidi,
        0xE0000..=0xE007F => Unseen::Tag,
        // The rest of Unicode's default-ignorable code points, and its annotation marks.
        0xAD | 0x034F | 0x115F | 0x1160 | 0x17B4 | 0x17B5 | 0x180B..=0x180F | 0x200B..=0x200D => {
            Unseen::ZeroWidth
        }
        0x2060..=0x206F | 0x3164 | 0xFE00..=0xFE0F | 0xFEFF | 0xFFA0 | 0xFFF0..=0xFFFB => Unseen::ZeroWidth,
        0x1BCA0..=0x1BCA3 | 0x1D173..=0x1D17A | 0xE0080..=0xE0FFF => Unseen::ZeroWidth,
        _ => return None,
    })
}

/// Whether the unseen `c` at offset `at` does the job it was made for. No run of them does, but for the
/// flags and the selector and joiner inside an emoji.
fn is_honest(text: &str, at: usize, c: char) -> bool {
    let mut earlier = text[..at].chars().rev();
    let mut later = text[at + c.len_utf8()..].chars();
    let (before, after) = (earlier.next().unwrap_or(' '), later.next().unwrap_or(' '));
    let follows_seen = classify(before).is_none();
    match c {
        '\u{200D}' if is_emoji(after) => {
            is_emoji(before) || (before == '\u{FE0F}' && earlier.next().is_some_and(is_emoji))
        }
        '\u{200C}' | '\u{200D}' => follows_seen && uses_joiners(before),
        '\u{200B}' => follows_seen && has_no_spaces(before),
        '\u{AD}' => follows_seen && before.is_alphabetic() && after.is_alphabetic(),
        '\u{FE0E}' | '\u{FE0F}' => follows_seen && (!before.is_ascii() || after == '\u{20E3}'),
        '\u{FE00}'..='\u{FE0D}' | '\u{E0100}'..='\u{E01EF}' => is_ideograph(before),
        '\u{180B}'..='\u{180F}' => matches!(before, '\u{1820}'..='\u{18AA}'),
        '\u{061C}' | '\u{200E}' | '\u{200F}' => {
            const NEAR: usize = 24;
            let mut near = [before, after].into_iter().chain(earlier.take(NEAR)).chain(later.take(NEAR));
            follows_seen && near.any(|c| is_right_to_left(c) && classify(c).is_none())
        }
        '\u{E0020}'..='\u{E007F}' => {
            let mut starts =
                (at.saturating_sub(FLAGS[0].len() - c.len_utf8())..at).filter_map(|i| text.get(i..));
            starts.any(|rest| FLAGS.iter().any(|flag| rest.starts_with(flag)))
        }
        _ => false,
    }
}

/// The blocks that emoji come from.
fn is_emoji(c: char) -> bool {
    matches!(
        u32::from(c),
        0xA9 | 0xAE | 0x203C | 0x2049 | 0x2122 | 0x2139 | 0x2190..=0x2BFF | 0x3030 | 0x303D | 0x3297 | 0x3299
            | 0x1F000..=0x1FAFF
    )
}

/// Arabic and its neighbours, the scripts of India, Myanmar, Khmer and Mongolian.
fn uses_joiners(c: char) -> bool {
    matches!(u32::from(c), 0x0600..=0x0DFF | 0x1000..=0x109F | 0x1780..=0x18AF | 0xFB50..=0xFDFF | 0xFE70..=0xFEFC)
}

/// Thai, Lao, Tibetan, Myanmar and Khmer, where a zero-width space marks the end of a word.
fn has_no_spaces(c: char) -> bool {
    matches!(u32::from(c), 0x0E00..=0x109F | 0x1780..=0x17FF)
}

fn is_right_to_left(c: char) -> bool {
    matches!(u32::from(c), 0x0590..=0x08FF | 0xFB1D..=0xFDFF | 0xFE70..=0xFEFC)
}

fn is_ideograph(c: char) -> bool {
    matches!(u32::from(c), 0x3400..=0x9FFF | 0xF900..=0xFAFF | 0x20000..=0x323AF)
}
