//! Proposals, and the path from one to a live skill: scope, Beta, approval, promotion, close.
//!
//! A proposal is a file that people edit. All that has been agreed about it is in the skill's ledger.

mod beta;
mod closing;
mod demand;
mod document;
mod intake;
mod promotion;
mod required_tests;
mod scoping;
mod state;

pub use self::{
    beta::{Beta, Passed},
    document::{Proposal, RequiredTest, Risk},
    required_tests::{TestOutcome, TestState},
    state::{Proposed, Stage},
};
