//! Bytes as text, and places in text.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

/// The text in `bytes`: UTF-8, or UTF-8 or UTF-16 after a byte order mark, which is dropped.
/// Anything else, and anything with a NUL character, is not Unicode text.
pub fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..])?;
    memchr::memchr(0, text.as_bytes()).is_none().then_some(text)
}

/// The line, from 1, that holds byte `offset`.
pub(super) fn line_at(bytes: &[u8], offset: usize) -> u32 {
    u32::try_from(memchr::memchr_iter(b'\n', &bytes[..offset]).count() + 1).unwrap_or(u32::MAX)
}

/// `text` cut to `chars` characters, with an ellipsis if any went.
pub(super) fn shorten(text: &str, chars: usize) -> Cow<'_, str> {
    if text.len() <= chars {
        return text.into();
    }
    let mut starts = text.char_indices().skip(chars - 1);
    match (starts.next(), starts.next()) {
        // Half of a secret would no longer be recognised and masked, so an ASCII word goes whole.
        (Some((end, _)), Some(_)) => {
            format!("{}…", text[..end].trim_end_matches(|c: char| c.is_ascii_graphic()).trim_end()).into()
        }
        _ => text.into(),
    }
}

/// `text` on one line, with single spaces.
pub(super) fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
