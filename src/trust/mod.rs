//! Who signed what, and whether that is enough. Pure rules: no files, no git, no clock.
//!
//! `docs/approvals.md` specifies the formats that this module reads and writes.

mod block;
mod change;
mod gate;
mod key;
mod ledger;
mod policy;

pub use block::{Attestation, Block, NAMESPACE};
pub use change::{Change, ChangeId, RegistryId, Verb};
pub use gate::{Exemption, ProposalGate, Required};
pub use key::Key;
pub use ledger::{Fault, Ledger};
pub use policy::{Chain, Person, Policy};
