//! Soul.

mod error;
pub mod skill;

pub use error::{At, Code, Error, Result};
