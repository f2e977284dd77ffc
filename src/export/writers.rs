//! Asking the kernel whether a program still has a file open for writing.

use std::{fs, path::Path};

use crate::skill;

/// Whether any file at or below `path`, junk aside, is open for writing. Only Linux can tell.
pub fn has_writer(path: &Path) -> bool {
    match fs::symlink_metadata(path) {
        Ok(stat) if stat.is_dir() => {
            let mut children = fs::read_dir(path).into_iter().flatten().flatten();
            children.any(|child| !skill::is_junk(&child.file_name()) && has_writer(&child.path()))
        }
        Ok(stat) if stat.is_file() => fs::File::open(path).is_ok_and(|file| refuses_lease(&file)),
        _ => false,
    }
}

/// A read lease is refused exactly while there is a writer. One that is granted ends with `file`.
#[cfg(target_os = "linux")]
#[expect(unsafe_code, reason = "neither the standard library nor rustix has leases")]
fn refuses_lease(file: &fs::File) -> bool {
    use std::os::fd::AsRawFd;
    const F_SETSIG: libc::c_int = 10;
    // SAFETY: both commands take a descriptor that `file` keeps open, and an integer.
    let set = |command, value: libc::c_int| unsafe { libc::fcntl(file.as_raw_fd(), command, value) };
    // A writer that comes during the lease raises a signal. The default one would end this process.
    set(F_SETSIG, libc::SIGURG) == 0
        && set(libc::F_SETLEASE, libc::F_RDLCK) != 0
        && std::io::Error::last_os_error().kind() == std::io::ErrorKind::WouldBlock
}

#[cfg(not(target_os = "linux"))]
fn refuses_lease(_: &fs::File) -> bool {
    false
}
