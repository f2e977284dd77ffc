//! Skills from elsewhere: importing them, and following the repositories that they came from.
//!
//! Every source is first made a plain folder, so that one piece of code finds and reads skills. All that
//! leaves this module is candidates: it has no key, and nothing that it brings goes live unsigned.

mod add;
mod archive;
mod fetch;
mod folder;
mod location;
mod lockfile;
mod source;
mod update;

pub use self::{
    add::{Request, add},
    update::{Upstream, UpstreamState, update},
};
