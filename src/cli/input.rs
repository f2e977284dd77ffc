//! Reading standard input and named files, within a limit.

use std::io::{self, IsTerminal, Read};

use soul::{At, Code, Error, Result};

/// What is piped in. None at a terminal, where reading would wait for a person.
pub fn piped(what: &str, limit: u64) -> Result<Option<Vec<u8>>> {
    if io::stdin().is_terminal() {
        return Ok(None);
    }
    let bytes = read_up_to(limit, io::stdin()).at("standard input")?;
    bytes.ok_or_else(|| too_large(what, limit)).map(Some)
}

/// None if there is more, which may never end.
pub fn read_up_to(limit: u64, source: impl Read) -> io::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    let size = source.take(limit + 1).read_to_end(&mut bytes)?;
    Ok((size as u64 <= limit).then_some(bytes))
}

pub fn too_large(what: &str, limit: u64) -> Error {
    let (number, unit) = if limit < 1 << 20 { (limit >> 10, "KiB") } else { (limit >> 20, "MiB") };
    Error::new(Code::Limit, format!("{what} may hold {number} {unit}, and this is more"))
}
