//! A sealed home with a registry in it, and the few moves that most stories are made of.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use soul::{
    Home, Registry, Result, Signer,
    registry::{Event, Founder, Overdue, Scope},
    skill::decode,
    trust::RegistryId,
};
use tempfile::TempDir;

/// One person's machine. Worlds that are cloned from it share its folder and its keys.
pub struct World {
    dir: Arc<TempDir>,
    pub home_dir: PathBuf,
    pub home: Home,
    pub root: PathBuf,
}

impl World {
    /// A registry whose one approver is alice.
    pub fn new() -> Self {
        let world = Self::empty();
        let founder = Founder { key: world.key("alice").key().clone(), name: Some("alice".parse().unwrap()) };
        Registry::init(&world.root, &world.home, Some(&founder), false).unwrap();
        world
    }

    /// A home with no registry, no key and no git identity.
    pub fn empty() -> Self {
        Self::machine(Arc::new(TempDir::new().unwrap()), "first")
    }

    /// Another machine beside this one, with nothing on it yet.
    pub fn neighbour(&self, name: &str) -> Self {
        Self::machine(self.dir.clone(), name)
    }

    /// A neighbour with a clone of this registry, which it does not trust yet. `flags` go to `git clone`.
    pub fn cloned(&self, name: &str, flags: &[&str]) -> Self {
        let (other, url) = (self.neighbour(name), format!("file://{}", self.root.display()));
        other.git(&[&["clone", "-q"], flags, &[&url, "."]].concat());
        other
    }

    fn machine(dir: Arc<TempDir>, name: &str) -> Self {
        let home_dir = dir.path().canonicalize().unwrap().join(name);
        let root = home_dir.join("registry");
        fs::create_dir_all(&root).unwrap();
        Self { dir, home: Home::at(home_dir.join("soul-home")), home_dir, root }
    }

    pub fn registry(&self) -> Registry {
        Registry::open(&self.root, &self.home).unwrap()
    }

    pub fn id(&self) -> RegistryId {
        self.registry().status().unwrap().registry.unwrap()
    }

    /// A throw-away key, made on first use.
    pub fn key(&self, person: &str) -> Signer {
        let path = self.dir.path().join("keys").join(person);
        if path.exists() { Signer::open(&path) } else { Signer::generate(&path, false) }.unwrap()
    }

    /// A program that sees only this world, started in the registry.
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).current_dir(&self.root);
        command
            .env("HOME", &self.home_dir)
            .env("SOUL_HOME", &self.home.config)
            .env("GIT_CONFIG_NOSYSTEM", "1");
        command
    }

    /// Runs git, which must succeed, and returns what it printed.
    pub fn git(&self, args: &[&str]) -> String {
        let mut git = self.command("git");
        let output = git
            .args(["-c", "user.name=Test", "-c", "user.email=test@example.com"])
            .args(args)
            .output()
            .unwrap();
        assert!(output.status.success(), "git {args:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, path: &str) -> Option<String> {
        fs::read_to_string(self.root.join(path)).ok()
    }

    /// Saves a new candidate.
    pub fn draft(&self, name: &str, body: &str) {
        self.write(&format!("skills-candidates/{name}/SKILL.md"), playbook(name, body));
    }

    /// Saves an edit in place, under `skills/`.
    pub fn edit(&self, name: &str, body: &str) {
        self.write(&format!("skills/{name}/SKILL.md"), playbook(name, body));
    }

    pub fn approve_as(&self, person: &str, ids: &[&str]) -> Result<Vec<Event>> {
        let (registry, ids) = (self.registry(), ids.iter().map(|id| id.to_string()).collect::<Vec<_>>());
        registry.approve(&registry.plan_approval(&ids, &[], true)?, &self.key(person))
    }

    pub fn approve(&self, id: &str) -> Result<Vec<Event>> {
        self.approve_as("alice", &[id])
    }

    /// Drafts a skill and takes it live.
    pub fn publish(&self, name: &str, body: &str) {
        self.draft(name, body);
        self.approve(name).unwrap();
    }

    /// Does what a watcher would have done by now.
    pub fn settle(&self) -> Vec<Event> {
        let registry = self.registry();
        [
            registry.promote_unattended().unwrap(),
            registry.reconcile(&Scope::all(), &Overdue::All).unwrap().events,
        ]
        .concat()
    }

    /// The last line of what agents get, if they get anything.
    pub fn live(&self, name: &str) -> Option<String> {
        let skill = self.registry().catalog().unwrap().get(name).ok()?;
        decode(&skill.files().main().unwrap().bytes).unwrap().lines().last().map(String::from)
    }

    /// The ids of the candidates.
    pub fn queue(&self) -> Vec<String> {
        self.registry().candidates().unwrap().into_iter().map(|candidate| candidate.id).collect()
    }

    /// Asserts that git finds nothing wrong, and nothing left to commit.
    pub fn assert_tidy(&self) {
        assert_eq!(self.git(&["fsck", "--strict", "--no-dangling"]), "");
        assert_eq!(self.git(&["status", "--porcelain"]), "");
    }
}

pub fn playbook(name: &str, body: &str) -> String {
    format!("---\nname: {name}\ndescription: Looks after {name}.\n---\n\n{body}\n")
}
