//! Eight writers, a reviewer, the watcher, MCP clients and the user's own git, all at once.
//!
//! Each edit adds a line of its own to what it finds. So a line can only vanish by Soul's doing.

use std::{
    collections::BTreeSet,
    fs,
    path::PathBuf,
    sync::Mutex,
    thread,
    time::{Duration, Instant},
};

use fastrand::Rng;
use serde_json::json;
use soul::skill::Digest;

use super::setting;
use crate::{
    export_harness::Folder,
    run::Run,
    watcher_harness::Watcher,
    world::{World, first_approval, playbook},
};

const NAMES: [&str; 8] = ["one", "two", "three", "four", "five", "six", "seven", "eight"];
const FIRST: &str = "The start.";

struct Soak {
    world: World,
    end: Instant,
    /// The digests that the reviewer has set out to sign.
    signed: Mutex<BTreeSet<String>>,
}

#[test]
fn no_edit_is_lost_and_no_unsigned_byte_is_served() {
    let world = World::new();
    NAMES.iter().for_each(|name| world.draft(name, FIRST));
    world.approve_as("alice", &NAMES).unwrap();
    let signed = NAMES.map(|name| first_approval(name, FIRST).digest.unwrap().to_string());
    Folder::connected(&world);
    let mut watcher = Watcher::start(&world, &[]);
    let end = Instant::now() + Duration::from_secs(setting("SOUL_SOAK_SECONDS", 3));
    let soak = &Soak { world, end, signed: Mutex::new(signed.into()) };

    let (lines, decisions, commits, served) = thread::scope(|scope| {
        let writers = Vec::from_iter((0..NAMES.len()).map(|number| scope.spawn(move || soak.write(number))));
        let clients = [10, 11].map(|seed| scope.spawn(move || soak.read(seed)));
        let (reviewer, user) = (scope.spawn(|| soak.review()), scope.spawn(|| soak.use_git()));
        let lines: Vec<_> = writers.into_iter().flat_map(|it| it.join().unwrap()).collect();
        let served: Vec<_> = clients.into_iter().flat_map(|it| it.join().unwrap()).collect();
        (lines, reviewer.join().unwrap(), user.join().unwrap(), served)
    });

    // Nobody but the watcher records the last edits.
    let (world, agent) = (&soak.world, Folder::new(&soak.world));
    watcher.catch_up(world);
    let kept = world.kept();
    assert_eq!(lines.iter().find(|line| !kept.contains(*line)), None);
    let log = world.git(&["log", "--format=%s"]);
    assert_eq!(commits.iter().find(|subject| !log.lines().any(|it| it == *subject)), None);
    for name in NAMES {
        assert_eq!(
            agent.body(name),
            Some(world.live(name).unwrap_or_else(|| panic!("{}", world.reason(name))))
        );
    }
    assert_eq!(agent.entries().len(), NAMES.len());
    world.assert_sound();

    let history = world.added_lines();
    println!(
        "{} edits ({} in the quarantine alone), {} decisions, {} of the user's commits among {}, {} reads of {} revisions",
        lines.len(),
        lines.iter().filter(|line| !history.contains(*line)).count(),
        decisions,
        commits.len(),
        log.lines().count(),
        served.len(),
        BTreeSet::from_iter(&served).len(),
    );
    assert!(!lines.is_empty() && !served.is_empty());
}

impl Soak {
    /// Takes a step, about every `millis`, until the end. Returns what the steps gave.
    fn repeat<T>(
        &self,
        seed: u64,
        millis: u64,
        mut step: impl FnMut(&mut Rng, usize) -> Option<T>,
    ) -> Vec<T> {
        let mut rng = Rng::with_seed(setting("SOUL_SEED", 1) << 8 | seed);
        let mut results = Vec::new();
        for number in 0.. {
            let rest = Duration::from_millis(rng.u64(..2 * millis));
            thread::sleep(rest.min(self.end.saturating_duration_since(Instant::now())));
            results.extend(step(&mut rng, number));
            if Instant::now() >= self.end {
                break;
            }
        }
        results
    }

    /// Edits a skill in place, a candidate or an agent's copy, and returns the lines that were saved.
    fn write(&self, writer: usize) -> Vec<String> {
        let (root, name) = (&self.world.root, NAMES[writer]);
        let folder: PathBuf = match writer {
            0..4 => root.join("skills").join(name),
            4..6 => root.join(format!("skills-candidates/{name}-by-hand")),
            _ => Folder::new(&self.world).path.join(name),
        };
        let fresh = playbook(name, FIRST).replace("\n---", &format!("\nrefines: {name}\n---"));
        self.repeat(writer as u64, 2000, |rng, number| {
            let (path, line) = (folder.join("SKILL.md"), format!("Edit {number} by {name}."));
            let text = format!("{}{line}\n", fs::read_to_string(&path).unwrap_or(fresh.clone()));
            // A save that fails, since its folder has just been taken away, is none.
            fs::create_dir_all(&folder).ok()?;
            let spare = folder.join("SKILL.md~");
            let saved = match rng.bool() {
                true => fs::write(&path, text),
                false => fs::write(&spare, text).and_then(|()| fs::rename(&spare, &path)),
            };
            saved.ok().map(|()| line)
        })
    }

    /// Approves, rejects and reverts. Being overtaken is a refusal, and nothing else may go wrong.
    fn review(&self) -> usize {
        let decide = |rng: &mut Rng, _| {
            let queue = self.world.soul(&["list", "--json"]).ok().json();
            let candidate = rng.choice(queue.as_array().unwrap())?;
            let [id, name, digest] = ["id", "name", "digest"].map(|key| candidate[key].as_str().unwrap());
            let args = match rng.u8(..8) {
                0 => ["revert", name, "--to=1"].map(String::from).to_vec(),
                1 => vec!["reject".into(), id.into()],
                _ if candidate["state"] != "ready" => vec!["reject".into(), id.into()],
                _ => {
                    self.signed.lock().unwrap().insert(digest.into());
                    vec!["approve".into(), format!("{id}@{digest}")]
                }
            };
            let run = Run::of(self.world.soul_under(&[], &[]).args(args).args(["--yes", "--json"]));
            assert!(run.code < 2 || run.json()["error"]["code"] == "busy", "{run:?}");
            (run.code == 0).then_some(())
        };
        self.repeat(8, 1000, decide).len()
    }

    /// Returns the subjects of the commits that git reported. `commit --all` takes unsigned edits along.
    fn use_git(&self) -> Vec<String> {
        let git = |args: &[&str]| {
            let mut git = self.world.command("git");
            Run::of(git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]).args(args)).code
                == 0
        };
        self.repeat(9, 1500, |rng, number| {
            let subject = format!("notes {number}");
            self.world.write("notes.txt", &subject);
            git(if rng.u8(..20) == 0 { &["gc", "-q"] } else { &["status"] });
            let what = if rng.u8(..4) == 0 { "--all" } else { "--no-all" };
            (git(&["add", "notes.txt"]) && git(&["commit", what, "-m", &subject])).then_some(subject)
        })
    }

    /// Reads skills over MCP, and returns the digest of each answer.
    fn read(&self, seed: u64) -> Vec<String> {
        let mut client = self.world.mcp(&[]);
        self.repeat(seed, 300, |rng, _| {
            let name = rng.choice(NAMES).unwrap();
            let answer = client.call("skill_view", json!({ "name": name, "file": "SKILL.md" }));
            let text = answer["content"][0]["text"].as_str().unwrap();
            let digest = Digest::of(format!("644 {} SKILL.md\n", Digest::of(text))).to_string();
            assert!(self.signed.lock().unwrap().contains(&digest), "nobody signed {text}");
            Some(digest)
        })
    }
}
