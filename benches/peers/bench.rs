//! A sealed home to run commands in, and the peers.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
    time::Duration,
};

use tempfile::TempDir;

use crate::measure::time;

/// A copy of the program, as installing makes. The file that the linker wrote is slower to map.
static SOUL: LazyLock<PathBuf> = LazyLock::new(|| {
    let copy = Path::new(env!("CARGO_TARGET_TMPDIR")).join("soul");
    std::fs::remove_file(&copy).ok();
    std::fs::copy(env!("CARGO_BIN_EXE_soul"), &copy).unwrap();
    copy
});

pub struct Bench(TempDir);

impl Bench {
    pub fn new() -> Self {
        let bench = Self(TempDir::new().unwrap());
        time(bench.soul("").args(["key", "new", "--no-passphrase"]));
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
        self.command(&*SOUL, dir)
    }

    /// Git, signing commits with an SSH key and doing no upkeep in the background.
    pub fn git(&self, dir: &str) -> Command {
        let key = self.dir("").join("git-key");
        if !key.exists() {
            time(self.command("ssh-keygen", "").args(["-q", "-t", "ed25519", "-N", "", "-f"]).arg(&key));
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
        time(self.soul(dir).arg("init"));
        time(self.soul(dir).arg("add").arg(source));
        time(self.soul(dir).args(["approve", "--all", "--yes"]));
    }

    pub fn gh(&self, dir: &str) -> Command {
        let install = |to: &Path| {
            time(Command::new("micromamba").args(["create", "-y", "-c", "conda-forge", "gh", "-p"]).arg(to))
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
