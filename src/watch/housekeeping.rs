//! What keeps a watcher that runs for weeks small, on disk and in memory.

use std::thread::{self, JoinHandle};

use crate::{At, Registry, Result};

/// Packs the repository in the background, one run at a time.
#[derive(Default)]
pub struct Packer(Option<JoinHandle<Result<()>>>);

impl Packer {
    /// Starts a run unless one is under way, and says how the last one ended.
    pub fn start(&mut self, registry: Registry) -> Result<()> {
        if self.0.as_ref().is_some_and(|run| !run.is_finished()) {
            return Ok(());
        }
        let pack = move || registry.storage().0.pack_if_cluttered();
        let next = thread::Builder::new().name("soul-pack".into()).spawn(pack).at("git repack")?;
        self.0.replace(next).and_then(|last| last.join().ok()).unwrap_or(Ok(()))
    }
}

/// Gives freed memory back to the system. glibc would keep the peak of the largest scan for good.
pub fn release_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        // SAFETY: this is glibc's signature, and any thread may call it with any value.
        #[expect(unsafe_code, reason = "the standard library has no such call")]
        unsafe extern "C" {
            safe fn malloc_trim(keep: usize) -> std::ffi::c_int;
        }
        malloc_trim(0);
    }
}
