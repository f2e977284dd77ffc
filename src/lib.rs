//! Soul is the gate between an AI agent and its skills. Skills are folders in a git repository, and
//! only the exact revision that a person signed reaches an agent.
//!
//! To serve skills in your own agent, open a [`Catalog`]. To review and change them, open a [`Registry`].

#[cfg(feature = "capabilities")]
pub mod capability;
pub mod distill;
mod error;
pub mod exchange;
#[cfg(feature = "export")]
pub mod export;
mod git;
pub mod guide;
mod home;
#[cfg(feature = "http")]
mod http;
#[cfg(feature = "mcp")]
pub mod mcp;
pub mod outcomes;
pub mod prompts;
pub mod registry;
pub mod runner;
pub mod sandbox;
#[cfg(feature = "search")]
pub mod search;
pub mod shelf;
mod signer;
pub mod skill;
pub mod sources;
#[cfg(feature = "http")]
pub mod studio;
pub mod trust;
#[cfg(feature = "ui")]
pub mod ui;
pub mod upkeep;
#[cfg(feature = "watch")]
pub mod watch;
pub mod words;
mod yaml;

pub use error::{At, Code, Error, Result};
pub use home::{Home, ModelSettings, Settings, Subscription, Target};
pub use registry::{Catalog, Registry};
pub use shelf::Shelf;
pub use signer::{Passphrase, Protection, Signer, read_public_key};
