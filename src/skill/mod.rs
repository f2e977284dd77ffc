//! What a skill is: its name, files, digest, metadata and findings. Knows nothing of git or trust.

mod digest;

pub use digest::Digest;
