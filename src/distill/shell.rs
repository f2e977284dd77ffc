//! Cutting a shell script into pipelines of words. Nothing is expanded, and words keep their quotes.

use std::mem::take;

/// The longest script, not counting its here-documents. A longer one is a program, not a few steps.
const SCRIPT_BYTES: usize = 8 << 10;
/// Words that make what follows conditional or repeated.
const CONTROL: &[&str] = &["case", "for", "function", "if", "until", "while"];

/// One program and its arguments.
pub type Command<'a> = Vec<&'a str>;

/// `script` without the bodies of its here-documents, or None if it is too long even so.
pub fn without_documents(script: &str) -> Option<String> {
    let (mut kept, mut end) = (String::new(), None);
    for line in script.lines() {
        if end.is_some() {
            end.take_if(|end| *end == line.trim());
            continue;
        }
        if kept.len() + line.len() > SCRIPT_BYTES {
            return None;
        }
        kept.extend([line, "\n"]);
        end = line.split_once("<<").and_then(|(_, rest)| {
            let mut words = rest.trim_start_matches(['-', ' ', '\'', '"', '\\']).split(|it| !is_in_name(it));
            words.next().filter(|word| word.starts_with(char::is_alphabetic))
        });
    }
    Some(kept)
}

fn is_in_name(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// The pipelines that `script` runs when all goes well. There are none if that cannot be told.
pub fn pipelines(script: &str) -> Option<Vec<Vec<Command<'_>>>> {
    let (mut all, mut pipeline, mut command) = (Vec::new(), Vec::new(), Vec::new());
    let (mut rest, mut is_fallback) = (script, false);
    while !rest.is_empty() {
        let length = match rest.as_bytes() {
            [b'\\', b'\n', ..] => 2,
            [b' ' | b'\t' | b'(' | b')', ..] => 1,
            [b'#', ..] => rest.find('\n').unwrap_or(rest.len()),
            [b'|', next, ..] if *next != b'|' => {
                pipeline.push(take(&mut command));
                1 + usize::from(*next == b'&')
            }
            [b'\n', ..] if command.is_empty() => 1,
            [first @ (b'\n' | b';' | b'|' | b'&'), after @ ..] if !rest.starts_with("&>") => {
                pipeline.push(take(&mut command));
                let ended = take(&mut pipeline);
                all.extend((!is_fallback).then_some(ended));
                is_fallback = *first == b'|';
                1 + usize::from(after.first() == Some(first))
            }
            bytes => {
                let word = &rest[..word_length(bytes)?];
                if command.is_empty() && CONTROL.contains(&word) {
                    return None;
                }
                command.push(word);
                word.len()
            }
        };
        rest = &rest[length..];
    }
    Some(all)
}

/// None if a quote or a substitution is left open.
fn word_length(bytes: &[u8]) -> Option<usize> {
    let (mut closers, mut at) = (Vec::new(), 0);
    loop {
        let (byte, open) = (*bytes.get(at)?, closers.last().copied());
        match byte {
            _ if open == Some(byte) => drop(closers.pop()),
            _ if open == Some(b'\'') => {}
            b'\\' => at += 1,
            b'(' if open != Some(b'"') || bytes[..at].ends_with(b"$") => closers.push(b')'),
            b'`' => closers.push(byte),
            _ if open == Some(b'"') => {}
            b'\'' | b'"' => closers.push(byte),
            b'&' if bytes[..at].ends_with(b">") || at == 0 => {}
            b' ' | b'\t' | b'\n' | b';' | b'&' | b'|' | b')' if open.is_none() => return Some(at.max(1)),
            _ => {}
        }
        at += 1;
    }
}
