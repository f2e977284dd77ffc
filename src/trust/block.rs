//! A block of trailers: a registry, some changes, and one person's signature over them.

use std::fmt;

use super::{Change, Key, RegistryId};
use crate::skill::{Digest, Name};

/// The SSH signature namespace, which keeps a signature made for anything else from counting.
pub const NAMESPACE: &str = "soul-approval-v1";

/// One signer's trailers. Holding a block proves nothing; see [`Block::attestations`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    registry: RegistryId,
    /// Kept as text, so that a kind of change from a later release spoils only its own line.
    lines: Vec<String>,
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

impl Block {
    /// Makes a block. `sign` turns the text into a base64 SSHSIG.
    pub fn sign<E>(
        registry: RegistryId,
        changes: &[Change],
        person: Name,
        sign: impl FnOnce(&str) -> Result<String, E>,
    ) -> Result<Self, E> {
        let lines = changes.iter().map(Change::to_string).collect();
        let unsigned = Self { registry, lines, person, signature: String::new() };
        Ok(Self { signature: sign(&unsigned.signed_text())?, ..unsigned })
    }

    /// Every block in a commit message, even when a squash has indented it.
    pub fn find_all(message: &str) -> Vec<Self> {
        // Each signature copies the lines above it, so their number must be bounded.
        const SIGNATURES: usize = 16;
        let mut blocks = Vec::new();
        let mut open: Option<(RegistryId, Vec<String>, usize)> = None;
        for line in message.lines().map(str::trim) {
            match (line.split_once(": "), &mut open) {
                (Some(("Soul-Registry", id)), _) => open = id.parse().ok().map(|id| (id, Vec::new(), 0)),
                (Some(("Soul-Change", change)), Some((_, lines, 0))) => lines.push(change.to_owned()),
                (Some(("Soul-Signature", value)), Some((registry, lines, count @ ..SIGNATURES))) => {
                    *count += 1;
                    if let Some((Ok(person), signature)) =
                        value.split_once(' ').map(|(p, s)| (p.parse(), s.into()))
                    {
                        blocks.push(Self { registry: *registry, lines: lines.clone(), person, signature });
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
        let key = (self.registry == registry).then(|| Key::that_signed(&self.signed_text(), &self.signature));
        let Some(key) = key.flatten() else { return Vec::new() };
        let block = self.hash();
        let changes = self.lines.iter().filter_map(|line| Change::parse(line));
        changes
            .map(|change| Attestation { change, person: self.person.clone(), key: key.clone(), block })
            .collect()
    }

    fn signed_text(&self) -> String {
        let mut text = format!("Soul-Registry: {}\n", self.registry);
        text.extend(self.lines.iter().flat_map(|line| ["Soul-Change: ", line, "\n"]));
        text
    }
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}Soul-Signature: {} {}", self.signed_text(), self.person, self.signature)
    }
}
