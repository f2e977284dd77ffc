//! A block of trailers: a registry, some changes, and one person's signature over them.

use std::{collections::BTreeSet, fmt};

use super::{Change, Key, RegistryId};
use crate::skill::{Digest, Name};

/// The SSH signature namespace, which keeps a signature made for anything else from counting.
pub const NAMESPACE: &str = "soul-approval-v1";

/// One signer's trailers. Holding a block proves nothing; see [`Block::attestations`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    registry: RegistryId,
    /// The signed lines. They stay text, so that a kind of change from a later release spoils only its own.
    text: String,
    person: Name,
    signature: String,
}

/// A change with a good signature. Whether the signer counts is up to the policy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Attestation {
    /// What was signed.
    pub change: Change,
    /// Who the block says signed it.
    pub person: Name,
    /// The key that did sign it.
    pub key: Key,
    /// The hash of the block, which names its copy.
    pub block: Digest,
}

impl Attestation {
    /// Who made `signatures`: each person once, by name.
    pub fn people<'a>(signatures: impl IntoIterator<Item = &'a Self>) -> Vec<Name> {
        Vec::from_iter(signatures.into_iter().map(|it| it.person.clone()).collect::<BTreeSet<_>>())
    }
}

impl Block {
    /// The most that a block may weigh, and all those of one message together: about 300,000 changes.
    pub const MAX_BYTES: usize = 64 << 20;

    /// Makes a block. `sign` turns the text into a base64 SSHSIG.
    pub fn sign<E>(
        registry: RegistryId,
        changes: &[Change],
        person: Name,
        sign: impl FnOnce(&str) -> Result<String, E>,
    ) -> Result<Self, E> {
        let mut text = opening(registry);
        text.extend(changes.iter().map(|change| format!("Soul-Change: {change}\n")));
        Ok(Self { registry, signature: sign(&text)?, text, person })
    }

    /// Every block in a commit message, even when a squash has indented it.
    pub fn find_all(message: &str) -> Vec<Self> {
        // Each signature copies the lines above it, so their number and weight must be bounded.
        const SIGNATURES: usize = 16;
        let (mut blocks, mut weight) = (Vec::new(), 0);
        let mut open: Option<(RegistryId, String, usize)> = None;
        for line in message.lines().map(str::trim) {
            match (line.split_once(": "), &mut open) {
                (Some(("Soul-Registry", id)), _) => open = id.parse().ok().map(|id| (id, opening(id), 0)),
                (Some(("Soul-Change", _)), Some((_, text, 0))) => text.extend([line, "\n"]),
                (Some(("Soul-Signature", value)), Some((registry, text, count @ ..SIGNATURES))) => {
                    *count += 1;
                    weight += text.len() + line.len();
                    if weight >= Self::MAX_BYTES {
                        break;
                    }
                    if let Some((Ok(person), signature)) =
                        value.split_once(' ').map(|(p, s)| (p.parse(), s.into()))
                    {
                        blocks.push(Self { registry: *registry, text: text.clone(), person, signature });
                    }
                }
                _ => open = None,
            }
        }
        blocks
    }

    /// Reads a copy, which must be exactly one block as Soul writes it.
    pub fn parse(copy: &[u8]) -> Option<Self> {
        let text = str::from_utf8(copy).ok()?;
        Self::find_all(text).pop().filter(|block| block.to_string() == text)
    }

    /// The hash of the block's text.
    pub fn hash(&self) -> Digest {
        Digest::of(self.to_string())
    }

    /// Who the block says signed it.
    pub fn person(&self) -> &Name {
        &self.person
    }

    /// What this block proves in `registry`: nothing, unless its signature is good.
    pub fn attestations(&self, registry: RegistryId) -> Vec<Attestation> {
        let key = (self.registry == registry).then(|| Key::that_signed(&self.text, &self.signature));
        let Some(key) = key.flatten() else { return Vec::new() };
        let block = self.hash();
        let changes = self.text.lines().filter_map(|line| Change::parse(line.strip_prefix("Soul-Change: ")?));
        changes
            .map(|change| Attestation { change, person: self.person.clone(), key: key.clone(), block })
            .collect()
    }
}

fn opening(registry: RegistryId) -> String {
    format!("Soul-Registry: {registry}\n")
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}Soul-Signature: {} {}", self.text, self.person, self.signature)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signatures_cannot_multiply_a_message() {
        let count = |bytes| {
            let (start, change) = (opening(Digest::of("")), "a".repeat(bytes));
            Block::find_all(&format!(
                "{start}Soul-Change: {change}\n{}",
                "Soul-Signature: ann x\n".repeat(20)
            ))
            .len()
        };
        assert_eq!([count(1), count(Block::MAX_BYTES / 3), count(Block::MAX_BYTES)], [16, 2, 0]);
    }
}
