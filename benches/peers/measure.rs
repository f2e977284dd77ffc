//! Timing commands and taking their peak memory, and printing the rows of the table of ratios.

use std::{
    cell::Cell,
    fs,
    io::{self, Read, Seek, Write},
    os::unix::process::ExitStatusExt,
    process::{Command, ExitStatus, Stdio},
    time::{Duration, Instant},
};

/// How many times each side runs. The median is reported.
const RUNS: usize = 7;
pub const HEADER: &str =
    "| Work | Soul | Peak | Peer | Time | Peak | Ratio | Target |\n|---|---|---|---|---|---|---|---|";

thread_local! {
    /// The most KiB that any measured process has held since this was last taken.
    static PEAK: Cell<u64> = const { Cell::new(0) };
}

/// Runs a command, which must succeed, and returns how long it took.
pub fn time(command: &mut Command) -> Duration {
    time_fed(command, Stdio::null())
}

/// [`time`], with something on stdin.
pub fn time_fed(command: &mut Command, input: impl Into<Stdio>) -> Duration {
    let (took, status, said) = finish(command, input, &mut io::sink());
    assert!(status.success(), "{command:?}: {said}");
    took
}

/// [`time_fed`] for a command that must exit with `code`, and say `words` on either stream.
pub fn time_saying(command: &mut Command, input: impl Into<Stdio>, code: i32, words: &str) -> Duration {
    let mut printed = Vec::new();
    let (took, status, complaints) = finish(command, input, &mut printed);
    let said = complaints + &*String::from_utf8_lossy(&printed);
    assert!(status.code() == Some(code) && said.contains(words), "{command:?}, {status}: {said:.999}");
    took
}

/// How long a command took, how it ended, and its stderr.
#[expect(clippy::zombie_processes, reason = "wait4 reaps it")]
fn finish(
    command: &mut Command,
    input: impl Into<Stdio>,
    output: &mut impl Write,
) -> (Duration, ExitStatus, String) {
    let mut complaints = tempfile::tempfile().unwrap();
    command.stdin(input).stdout(Stdio::piped()).stderr(complaints.try_clone().unwrap());
    // A child starts from its parent's peak, so that is brought down to the present size.
    fs::write("/proc/self/clear_refs", "5").ok();
    let started = Instant::now();
    let mut child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    io::copy(child.stdout.as_mut().unwrap(), output).unwrap();
    let mut status = -1;
    // SAFETY: all zeroes are a valid `rusage`, and both pointers outlive the call.
    #[expect(unsafe_code, reason = "the standard library does not tell a child's peak memory")]
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child.id() as i32, &mut status, 0, &mut usage);
        usage
    };
    let (took, mut said) = (started.elapsed(), String::new());
    complaints.rewind().and_then(|()| complaints.read_to_string(&mut said)).unwrap();
    PEAK.set(PEAK.get().max(usage.ru_maxrss as u64));
    (took, ExitStatus::from_raw(status), said)
}

/// How long a running server takes over `work`.
pub fn time_server(pid: u32, work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    let took = started.elapsed();
    PEAK.set(PEAK.get().max(memory(pid, "VmHWM")));
    took
}

/// A figure in KiB from a process's status, or 0 where there is no `/proc`.
pub fn memory(pid: u32, field: &str) -> u64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
    let line = status.lines().find(|line| line.starts_with(field));
    line.and_then(|line| line.split_whitespace().nth(1)?.parse().ok()).unwrap_or(0)
}

/// A time in milliseconds, and a peak in MiB.
#[derive(Clone, Copy)]
pub struct Cost(pub f64, pub f64);

impl Cost {
    pub fn of(work: impl FnOnce() -> Duration) -> Self {
        PEAK.take();
        Self(work().as_secs_f64() * 1e3, PEAK.take() as f64 / 1024.0)
    }

    /// The median of `work` after one warm-up.
    pub fn median(mut work: impl FnMut() -> Duration) -> Self {
        Self::middle((0..=RUNS).map(|_| Self::of(&mut work)).collect())
    }

    fn middle(mut costs: Vec<Self>) -> Self {
        costs[1..].sort_by(|a, b| a.0.total_cmp(&b.0));
        costs[costs.len() / 2]
    }

    /// The two cells of a row.
    pub fn cells(self) -> String {
        format!("{:.*} ms | {:.0} MiB", if self.0 < 10.0 { 2 } else { 0 }, self.0, self.1)
    }
}

/// Runs both sides in turn, after one warm-up each, and prints their medians as a row.
pub fn compare(
    work: &str,
    soul: impl FnMut() -> Duration,
    peer_name: &str,
    peer: impl FnMut() -> Duration,
    target: f64,
) {
    compare_over(RUNS, work, soul, peer_name, peer, target);
}

/// [`compare`] with another odd number of runs.
pub fn compare_over(
    runs: usize,
    work: &str,
    mut soul: impl FnMut() -> Duration,
    peer_name: &str,
    mut peer: impl FnMut() -> Duration,
    target: f64,
) {
    let (ours, theirs) = (0..=runs).map(|_| (Cost::of(&mut soul), Cost::of(&mut peer))).unzip();
    let [ours, theirs] = [ours, theirs].map(Cost::middle);
    let (ratio, ours, theirs) = (theirs.0 / ours.0, ours.cells(), theirs.cells());
    let digits = if ratio < 3.0 { 2 } else { 1 };
    println!(
        "| {work} | {ours} | {peer_name} | {theirs} | {ratio:.digits$}× | {target}×{} |",
        verdict(ratio >= target)
    );
}

/// Prints a row for work that has a ceiling in milliseconds, and no peer.
pub fn within(work: &str, cost: Cost, ceiling: f64) {
    println!("| {work} | {} | | | | | under {ceiling} ms{} |", cost.cells(), verdict(cost.0 <= ceiling));
}

/// Prints a row for any other figure that has a ceiling.
pub fn at_most(work: &str, figure: f64, ceiling: f64, unit: &str) {
    println!(
        "| {work} | {figure:.1}{unit} | | | | | | under {ceiling}{unit}{} |",
        verdict(figure <= ceiling)
    );
}

pub fn verdict(is_met: bool) -> &'static str {
    if is_met { "" } else { ", **missed**" }
}
