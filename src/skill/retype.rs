//! A file in a text box: the text that goes in, and the bytes for the text that comes back.
//!
//! A text box knows one line end and no byte order mark, so both are taken from the file as it was.

use std::{
    sync::LazyLock,
    time::{Duration, Instant},
};

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use regex::Regex;
use similar::{Algorithm, DiffOp, capture_diff_slices_deadline};

use super::decode;

static LINE_END: LazyLock<Regex> = LazyLock::new(|| Regex::new("\r\n?|\n").expect("the pattern is valid"));
/// After this long, lines that are still unmatched get the file's usual end.
const MATCHING: Duration = Duration::from_secs(1);

/// `text` with LF for every kind of line end.
pub fn with_lf(text: &str) -> String {
    LINE_END.replace_all(text, "\n").into()
}

/// `typed`, in the encoding of `old`. A line that stays keeps its end, and a new one gets the commonest.
pub fn retype(old: &[u8], typed: &str) -> Vec<u8> {
    let text = with_ends_of(&decode(old).unwrap_or_default(), typed);
    let (encoding, mark) = Encoding::for_bom(old).unwrap_or((UTF_8, 0));
    let mut bytes = old[..mark].to_vec();
    if encoding == UTF_16LE {
        bytes.extend(text.encode_utf16().flat_map(u16::to_le_bytes));
    } else if encoding == UTF_16BE {
        bytes.extend(text.encode_utf16().flat_map(u16::to_be_bytes));
    } else {
        bytes.extend(text.bytes());
    }
    bytes
}

fn with_ends_of(old: &str, typed: &str) -> String {
    let old_ends: Vec<_> = LINE_END.find_iter(old).map(|end| end.as_str()).collect();
    let count = |end: &&str| old_ends.iter().filter(|it| *it == end).count();
    // The last of equals wins.
    let usual = ["\r", "\r\n", "\n"].into_iter().max_by_key(count).unwrap_or("\n");
    let lines: Vec<_> = LINE_END.split(typed).collect();
    let mut ends = vec![usual; lines.len() - 1];
    if count(&usual) < old_ends.len() {
        let (old_lines, deadline) = (Vec::from_iter(LINE_END.split(old)), Instant::now() + MATCHING);
        for change in capture_diff_slices_deadline(Algorithm::Myers, &old_lines, &lines, Some(deadline)) {
            if let DiffOp::Equal { old_index, new_index, len } = change {
                let kept = ends.iter_mut().skip(new_index).zip(old_ends.iter().skip(old_index));
                kept.take(len).for_each(|(end, old)| *end = old);
            }
        }
    }
    lines.into_iter().zip(ends.into_iter().chain([""])).flat_map(<[_; 2]>::from).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_keeps_its_line_ends_and_its_encoding() {
        let cases: [(&[u8], &str, &[u8]); 7] = [
            (b"", "a\r\nb\r\n", b"a\nb\n"),
            (b"a\nb", "a\r\nc\r\nb", b"a\nc\nb"),
            (b"\xEF\xBB\xBFa\r\n", "a\nb\n", b"\xEF\xBB\xBFa\r\nb\r\n"),
            (b"a\r\nb\nc\r\n", "new\na\nb\nc\n", b"new\r\na\r\nb\nc\r\n"),
            (b"a\rb\r", "a\r\nc\r\n", b"a\rc\r"),
            (b"\xFF\xFEa\0\r\0\n\0", "\u{e9}\n", b"\xFF\xFE\xE9\0\r\0\n\0"),
            (b"\xFE\xFF\0a", "b", b"\xFE\xFF\0b"),
        ];
        for (old, typed, saved) in cases {
            assert_eq!(retype(old, typed), saved, "{typed:?}");
            assert_eq!(retype(old, &with_lf(&decode(old).unwrap())), old);
        }
    }
}
