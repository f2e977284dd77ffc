//! Any text as a commit message, and as the reason that a person gives for an action.

#![no_main]

use std::sync::LazyLock;

use soul::{
    registry::{Event, actions_in, message},
    skill::Name,
    trust::{Attestation, Block, Change, RegistryId},
};

/// The one block with a good signature that the fuzzer is given. Its key was thrown away.
const SIGNED: &str = include_str!("../seeds/trailers/signed");
static REGISTRY: LazyLock<RegistryId> = LazyLock::new(|| "a".repeat(64).parse().unwrap());
static TRUTH: LazyLock<Vec<Attestation>> =
    LazyLock::new(|| Block::find_all(SIGNED)[0].attestations(*REGISTRY));

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    assert!(!TRUTH.is_empty(), "the seed's signature is good");
    let text = String::from_utf8_lossy(bytes);
    blocks(&text);
    actions(&text);
    for line in text.lines().filter_map(|line| line.strip_prefix("Soul-Change: ")) {
        assert!(Change::parse(line).is_none_or(|it| it.to_string() == line), "a change has one spelling");
    }
});

fn blocks(text: &str) {
    let blocks = Block::find_all(text);
    let squashed: String = text.lines().map(|line| format!("    {line}\r\n")).collect();
    assert_eq!(Block::find_all(&squashed), blocks, "a squash changes no block");
    let copies: Vec<_> = blocks.iter().map(Block::to_string).collect();
    assert!(copies.concat().len() <= 17 * text.len(), "copies are bounded");
    assert!(Block::parse(text.as_bytes()).is_none_or(|_| copies == [text]), "a copy is one whole block");
    for (block, copy) in blocks.iter().zip(&copies) {
        assert_eq!(Block::parse(copy.as_bytes()).as_ref(), Some(block), "a copy reads back");
        for Attestation { change, key, .. } in block.attestations(*REGISTRY) {
            assert!(TRUTH.iter().any(|it| it.change == change && it.key == key), "nothing is forged");
        }
    }
}

fn actions(text: &str) {
    let mut claimed: Vec<_> = actions_in(text).filter(|(_, skill)| skill.parse::<Name>().is_ok()).collect();
    let event = |&(event, skill): &(_, &str)| Event {
        event,
        skill: skill.into(),
        id: None,
        digest: None,
        revision: None,
        commit: String::new(),
        branch: None,
    };
    let written = message(&Vec::from_iter(claimed.iter().map(event)), text, "");
    claimed.sort_unstable();
    claimed.dedup();
    assert_eq!(Vec::from_iter(actions_in(&written)), claimed, "actions read back, and a reason adds none");
    assert_eq!(Block::find_all(&written), [], "a reason cannot pose as a block");
    assert!(!written.contains(|c: char| c.is_control() && c != '\n'), "a reason commands no terminal");
}
