//! A sealed home with a registry in it, and the few moves that most stories are made of.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use soul::{
    Home, Protection, Registry, Result, Signer,
    registry::{Amendment, Event, Founder, Overdue, Scope, Strike},
    skill::{Digest, decode},
    trust::{Block, Change, NAMESPACE, RegistryId, Verb},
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
        world.init();
        world
    }

    /// A registry in which `threshold` of alice, bob and carol must sign. Alice is its one admin.
    pub fn team(threshold: usize) -> Self {
        let world = Self::new();
        world.enrol("bob", "bob", false);
        world.enrol("carol", "carol", false);
        if threshold > 1 {
            world.amend("alice", Amendment::Threshold(threshold)).unwrap();
        }
        world
    }

    /// Makes alice's registry out of whatever is in the folder.
    pub fn init(&self) {
        let founder = Founder { key: self.key("alice").key().clone(), name: Some("alice".parse().unwrap()) };
        Registry::init(&self.root, &self.home, Some(&founder), false).unwrap();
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
        Self {
            dir,
            home: Home { worker: crate::run::SOUL.into(), ..Home::at(home_dir.join("soul-home")) },
            home_dir,
            root,
        }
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
        if path.exists() { Signer::open(&path) } else { Signer::generate(&path, &Protection::None) }.unwrap()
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

    /// Edits a live skill in place, and approves the edit.
    pub fn refine(&self, name: &str, body: &str) {
        self.edit(name, body);
        self.approve(name).unwrap();
    }

    pub fn reject(&self, id: &str) -> Result<Vec<Event>> {
        let registry = self.registry();
        registry.reject(&registry.plan_rejection(&[id.into()])?, "")
    }

    pub fn revert(&self, name: &str) -> Result<Vec<Event>> {
        let registry = self.registry();
        registry.reverse(&[registry.plan_revert(name, None)?], &self.key("alice"))
    }

    pub fn remove_as(&self, person: &str, name: &str) -> Result<Vec<Event>> {
        let registry = self.registry();
        registry.reverse(&[registry.plan_removal(name)?], &self.key(person))
    }

    /// Signs a change of policy that keeps every live skill.
    pub fn amend(&self, admin: &str, amendment: Amendment) -> Result<Vec<Event>> {
        let registry = self.registry();
        registry.amend_policy(&registry.plan_policy(&amendment, &Strike::Only([].into()))?, &self.key(admin))
    }

    /// Has alice give `person` the throw-away key of this name.
    pub fn enrol(&self, person: &str, key: &str, admin: bool) {
        let (name, key) = (person.parse().unwrap(), self.key(key).key().clone());
        self.amend("alice", Amendment::Add { name, key, admin }).unwrap();
    }

    /// The trailers that `soul sign` prints.
    pub fn trailers(&self, person: &str, id: &str) -> Block {
        let registry = self.registry();
        registry.sign(&registry.plan_approval(&[id.into()], &[], true).unwrap(), &self.key(person)).unwrap()
    }

    /// Signs with `ssh-keygen` alone, so that none of Soul's checks apply.
    pub fn sign_by_hand(&self, person: &str, key: &str, change: &Change) -> Block {
        let sign = |text: &str| {
            let folder = TempDir::new_in(&self.home_dir)?;
            fs::write(folder.path().join("text"), text)?;
            let mut keygen = self.command("ssh-keygen");
            keygen.args(["-q", "-Y", "sign", "-n", NAMESPACE, "-f"]).arg(self.key(key).path());
            assert!(keygen.arg(folder.path().join("text")).status()?.success());
            let armoured = fs::read_to_string(folder.path().join("text.sig"))?;
            std::io::Result::Ok(armoured.lines().filter(|line| !line.starts_with('-')).collect())
        };
        Block::sign(self.id(), std::slice::from_ref(change), person.parse().unwrap(), sign).unwrap()
    }

    /// Saves the copy of a block, or of text that poses as one.
    pub fn copy_block(&self, block: impl ToString) {
        let hash = Digest::of(block.to_string()).to_string();
        self.write(&format!(".soul/approvals/{}/{hash}", &hash[..2]), block.to_string());
    }

    /// Makes `change` the one that its skill stands on, by hand.
    pub fn point_at(&self, change: &Change) {
        let path = format!(".soul/current/{}/{}", &Digest::of(&*change.subject).short()[..2], change.subject);
        self.write(&path, format!("change: '{}'\n", change.id(self.id())));
    }

    /// Commits everything, as the user.
    pub fn commit(&self, message: &str) {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", message]);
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

    /// Why a skill that the catalog lists is not served.
    pub fn reason(&self, name: &str) -> String {
        let entries = self.registry().catalog().unwrap().entries().unwrap();
        entries.into_iter().find(|entry| entry.name.as_str() == name).unwrap().reason.unwrap()
    }

    /// The codes of a candidate's findings.
    pub fn findings(&self, id: &str) -> Vec<String> {
        self.registry().candidate(id).unwrap().findings.into_iter().map(|finding| finding.code).collect()
    }

    /// The text of all that is in the quarantine.
    pub fn quarantined(&self) -> String {
        text_below(&self.registry().state_dir().join("quarantine"))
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

/// The first approval of a skill that is just this playbook.
pub fn first_approval(name: &str, body: &str) -> Change {
    let digest = Some(Digest::of(format!("644 {} SKILL.md\n", Digest::of(playbook(name, body)))));
    Change { verb: Verb::Approve, subject: name.parse().unwrap(), digest, after: Vec::new(), attempt: 0 }
}

/// Something that looks like a credential. Made here so that the source holds none.
pub fn token() -> String {
    let mut rng = fastrand::Rng::with_seed(7);
    format!("ghp_{}", (0..36).map(|_| rng.alphanumeric()).collect::<String>())
}

/// The text of every file at or below `path`, run together.
pub fn text_below(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| text_below(&entry.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(path).unwrap_or_default(),
    }
}
