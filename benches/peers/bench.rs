//! A sealed home to run commands in, the peers, and the table's rows.

use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use tempfile::TempDir;

/// How many times each side runs. The median is reported.
const RUNS: usize = 7;

pub struct Bench(TempDir);

impl Bench {
    pub fn new() -> Self {
        let bench = Self(TempDir::new().unwrap());
        run(bench.soul("").args(["key", "new", "--no-passphrase"]));
        bench
    }

    /// A folder in the sealed home.
    pub fn dir(&self, path: &str) -> PathBuf {
        let dir = self.0.path().join(path);
        std::fs::create_dir_all(&dir).unwrap();
        dir
    }

    /// `program`, started in the folder `dir`, seeing nothing of the real home.
    pub fn command(&self, program: impl AsRef<Path>, dir: &str) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path))).current_dir(self.dir(dir));
        command.env("HOME", self.0.path()).env("SOUL_HOME", self.dir("soul-home"));
        command.envs([
            ("DO_NOT_TRACK", "1"),
            ("DISABLE_TELEMETRY", "1"),
            ("GH_TELEMETRY", "0"),
            ("GH_NO_UPDATE_NOTIFIER", "1"),
        ]);
        command
    }

    pub fn soul(&self, dir: &str) -> Command {
        self.command(env!("CARGO_BIN_EXE_soul"), dir)
    }

    /// Git, signing commits with an SSH key and doing no upkeep in the background.
    pub fn git(&self, dir: &str) -> Command {
        let key = self.dir("").join("git-key");
        if !key.exists() {
            run(self.command("ssh-keygen", "").args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(&key));
        }
        let mut git = self.command("git", dir);
        let key = format!("user.signingkey={}", key.display());
        for setting in
            ["user.name=Bench", "user.email=bench@example.com", "gpg.format=ssh", "gc.auto=0", &key]
        {
            git.args(["-c", setting]);
        }
        git
    }

    /// Makes `dir` a registry in which all the skills under `source` are live.
    pub fn registry(&self, dir: &str, source: &Path) {
        run(self.soul(dir).arg("init"));
        run(self.soul(dir).arg("add").arg(source));
        run(self.soul(dir).args(["approve", "--all", "--yes"]));
    }

    pub fn gh(&self, dir: &str) -> Command {
        let install = |to: &Path| {
            run(Command::new("micromamba").args(["create", "-y", "-c", "conda-forge", "gh", "-p"]).arg(to))
        };
        self.command(peer("gh", "bin/gh", install), dir)
    }
}

/// The path of a peer's program, which `install` puts in its folder if it is not there yet.
pub fn peer(folder: &str, program: &str, install: impl FnOnce(&Path) -> Duration) -> PathBuf {
    let peers = env::var_os("SOUL_BENCH_PEERS")
        .map_or(Path::new(env!("CARGO_TARGET_TMPDIR")).join("peers"), PathBuf::from);
    let path = peers.join(folder).join(program);
    if !path.exists() {
        eprintln!("installing {folder}");
        install(&peers.join(folder));
    }
    path
}

/// Runs a command, which must succeed, and returns how long it took.
pub fn run(command: &mut Command) -> Duration {
    let started = Instant::now();
    let output = command.stdin(Stdio::null()).output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let took = started.elapsed();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    took
}

/// The median time of `work` after one warm-up, in milliseconds.
pub fn median(mut work: impl FnMut() -> Duration) -> f64 {
    middle((0..=RUNS).map(|_| work()).collect())
}

fn middle(mut times: Vec<Duration>) -> f64 {
    times[1..].sort();
    times[times.len() / 2].as_secs_f64() * 1e3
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

/// [`compare`] with another odd number of runs, for a slow peer.
pub fn compare_over(
    runs: usize,
    work: &str,
    mut soul: impl FnMut() -> Duration,
    peer_name: &str,
    mut peer: impl FnMut() -> Duration,
    target: f64,
) {
    let (ours, theirs): (Vec<_>, Vec<_>) = (0..=runs).map(|_| (soul(), peer())).unzip();
    let [ours, theirs] = [ours, theirs].map(middle);
    let (ratio, missed) = (theirs / ours, if theirs / ours < target { ", **missed**" } else { "" });
    let digits = |time: f64| if time < 10.0 { 2 } else { 0 };
    println!(
        "| {work} | {ours:.*} ms | {peer_name} | {theirs:.*} ms | {ratio:.1}× | {target}×{missed} |",
        digits(ours),
        digits(theirs)
    );
}

/// Prints a row for a figure that has a ceiling and no peer.
pub fn at_most(work: &str, figure: f64, ceiling: f64, unit: &str) {
    let missed = if figure > ceiling { ", **missed**" } else { "" };
    println!("| {work} | {figure:.1}{unit} | | | | under {ceiling}{unit}{missed} |");
}
