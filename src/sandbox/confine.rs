//! What a worker gives up before it reads a script, in case the interpreter has a flaw.

// Closing descriptors that nothing owns, resetting a signal and reading the CPU clock have no safe wrapper here.
#![allow(unsafe_code)]

use std::{env, fs, io};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::limits;

/// Confines this thread and those that it starts, for good.
pub fn enter() -> io::Result<()> {
    env::set_current_dir("/")?;
    #[cfg(target_os = "linux")]
    {
        // A core handler behind a pipe ignores the rlimit, and would be handed the script's input.
        rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
        landlock().map_err(io::Error::other)?;
    }
    // SAFETY: the default action runs no code of ours. The parent may have been ignoring the signal.
    unsafe { libc::signal(libc::SIGXCPU, libc::SIG_DFL) };
    for (resource, most) in [
        // macOS counts the address space that it has reserved, and refuses any limit below that.
        #[cfg(not(target_os = "macos"))]
        (Resource::Data, limits::MEMORY_BYTES as u64),
        (Resource::Core, 0),
        (Resource::Fsize, 0),
        // No new descriptor means no file and no socket, even without Landlock.
        (Resource::Nofile, 0),
    ] {
        let most = Some(within(getrlimit(resource), most));
        setrlimit(resource, Rlimit { current: most, maximum: most })?;
    }
    Ok(())
}

/// Gives the next job its full CPU time. The kernel's limit is on the whole life of the process.
pub fn renew_cpu_time() -> io::Result<()> {
    // SAFETY: zero is a valid `timespec`, and the call writes only to it.
    let used = unsafe {
        let mut used: libc::timespec = std::mem::zeroed();
        if libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &raw mut used) != 0 {
            return Err(io::Error::last_os_error());
        }
        used
    };
    let limit = getrlimit(Resource::Cpu);
    let current = Some(within(limit, used.tv_sec as u64 + 1 + limits::CPU_SECONDS));
    Ok(setrlimit(Resource::Cpu, Rlimit { current, ..limit })?)
}

/// `wanted`, unless the machine allows less.
fn within(limit: Rlimit, wanted: u64) -> u64 {
    limit.maximum.map_or(wanted, |maximum| maximum.min(wanted))
}

/// Closes what the parent, or its own parent, left open across `exec`.
pub fn close_inherited_files() -> io::Result<()> {
    const FIRST: libc::c_int = 3;
    // SAFETY: `serve` is the first thing that the process does, so no value owns these descriptors.
    #[cfg(target_os = "linux")]
    if unsafe { libc::syscall(libc::SYS_close_range, FIRST, libc::c_uint::MAX, 0) } == 0 {
        return Ok(());
    }
    let open: Vec<libc::c_int> =
        fs::read_dir("/dev/fd")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor >= FIRST) {
        // SAFETY: as above. The listing's own descriptor is closed already, which is a harmless error.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}

/// Denies files, TCP, and signals to other processes, as far as this kernel can.
#[cfg(target_os = "linux")]
fn landlock() -> Result<landlock::RestrictionStatus, landlock::RulesetError> {
    use landlock::{ABI, Access, AccessFs, AccessNet, Ruleset, RulesetAttr, Scope};
    Ruleset::default()
        .handle_access(AccessFs::from_all(ABI::V6))?
        .handle_access(AccessNet::from_all(ABI::V6))?
        .scope(Scope::from_all(ABI::V6))?
        .create()?
        .restrict_self()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use landlock::RulesetStatus;

    #[test]
    fn landlock_denies_files_where_the_kernel_has_it() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let path = file.path().to_owned();
        let confined = std::thread::spawn(move || (super::landlock().unwrap().ruleset, std::fs::read(path)));
        let (status, read) = confined.join().unwrap();
        assert_eq!(read.is_err(), status != RulesetStatus::NotEnforced, "{status:?}");
    }
}
