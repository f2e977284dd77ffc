//! What a skill is: its name, files, digest, metadata and findings. Knows nothing of git or trust.
//!
//! [`discover`] finds skills, a [`Listing`] looks at one without opening a file, reading that gives a
//! [`Snapshot`], and [`inspect`] turns any snapshot, from disk or elsewhere, into a [`Report`]. Bad content
//! is never an `Err`: it is a [`Finding`], so that one bad skill fails alone.

mod built_in;
pub mod diff;
mod digest;
mod discover;
mod document;
mod files;
mod finding;
mod frontmatter;
mod hidden;
mod inspect;
mod lint;
mod listing;
mod meta;
mod name;
mod notes;
mod path;
mod retype;
mod scan;
mod secret;
#[cfg(test)]
mod tests;
mod text;
mod workflow;
mod yaml;

pub(crate) use built_in::{built_ins, is_built_in};
pub use digest::Digest;
pub use discover::{check, discover};
pub use document::Document;
pub(crate) use files::per_file;
pub use files::{File, Files, MAIN_FILE, SCRIPT_FILE, Snapshot, limits};
pub use finding::{Finding, Level, State};
pub use hidden::{visible, visible_line};
pub use inspect::{Report, inspect};
pub use listing::Listing;
pub(crate) use listing::RACY;
pub use meta::{Kind, Meta, describe};
pub use name::Name;
pub use notes::{Mirror, NOTES_FILE, Notes, Provenance};
pub use path::{check_path, is_junk, is_loose, stem};
pub use retype::{retype, with_lf};
pub use secret::{Secret, find_secrets, mask_secrets};
pub use text::decode;
pub use workflow::{WORKFLOW_FILE, Workflow};
pub use yaml::from_yaml;
