//! Script skills: the test gate, running, flags and trials.

use std::{fs, path::Path, slice, time::SystemTime};

use serde_json::{Value, json};
use soul::{
    Code, Home, Registry, Shelf,
    outcomes::Outcomes,
    registry::{Approval, Availability, Tracker},
    runner::Runner,
    skill::State,
};

use crate::{
    export_harness::Folder,
    run::SOUL,
    watcher_harness::Watcher,
    world::{World, playbook, token},
};

const SHOUT: &str =
    "fn run(input) {\n    if input == \"\" { throw \"nothing to shout\"; }\n    input.to_upper()\n}\n";
const PASSES: &str = "fn test() { run(\"a\") == \"A\" }";
const FAILS: &str = "fn test() { run(\"\") == \"\" }";

impl World {
    fn draft_script(&self, name: &str, script: &str, test: &str) {
        self.draft(name, "Run it.");
        self.write(&format!("skills-candidates/{name}/skill.rhai"), script);
        self.write(&format!("skills-candidates/{name}/test.rhai"), test);
    }

    fn publish_script(&self, name: &str) {
        self.draft_script(name, SHOUT, PASSES);
        self.approve(name).unwrap();
    }

    fn shelf_of_scripts(&self) -> Shelf {
        Shelf::new(Some(&self.registry()), &self.home).unwrap()
    }

    /// The registry, with `worker` as the sandbox's program.
    fn registry_with(&self, worker: &Path) -> Registry {
        Registry::open(&self.root, &Home { worker: worker.into(), ..self.home.clone() }).unwrap()
    }

    fn alter_evidence(&self, sql: &str) {
        rusqlite::Connection::open(self.home.state.join("tests.db")).unwrap().execute_batch(sql).unwrap();
    }

    /// Takes live a script whose test fails, as an approver could by signing without Soul.
    fn publish_failing(&self, name: &str) {
        self.draft_script(name, SHOUT, FAILS);
        let digest = Some(self.registry().candidate(name).unwrap().digest);
        let change = soul::trust::Change { digest, ..crate::world::first_approval(name, "") };
        self.commit(&format!("Add it\n\n{}", self.sign_by_hand("alice", "alice", &change)));
        self.registry().promote().unwrap();
    }
}

#[test]
fn the_template_goes_live_and_runs() {
    let world = World::new();
    assert_eq!(world.soul(&["new", "greet", "--script", "--json"]).ok().json()["test"]["passed"], true);
    assert_eq!(world.soul(&["run", "greet", "x", "--json"]).exits(1).json()["error"]["code"], "not-found");
    world.approve("greet").unwrap();
    world.write("skills/greet/skill.rhai", "fn run(input) { \"unsigned\" }");
    assert_eq!(world.soul(&["run", "greet", "you"]).ok().stdout, "Hello, you!\n");
    assert_eq!(world.shell(&format!("printf pipe | '{SOUL}' run greet")).ok().stdout, "Hello, pipe!\n");
    assert!(world.soul(&["run", "greet"]).exits(1).stderr.contains("give a name"));
    assert_eq!(world.soul(&["test", "greet", "--json"]).exits(1).json()["id"], "greet-refinement");
    world.soul(&["test", "greet", "--live"]).ok();

    world.publish("deploy", "Go.");
    assert!(world.soul(&["run", "deploy"]).exits(1).stderr.contains("soul view deploy"));
}

#[test]
fn a_failing_test_blocks_everywhere_and_the_draft_is_kept() {
    let world = World::new();
    let mut watcher = Watcher::start(&world, &[]);
    world.write("staged/SKILL.md", playbook("shout", "Run it."));
    world.write("staged/skill.rhai", SHOUT);
    world.write("staged/test.rhai", FAILS);
    let checked = world.soul(&["check", "staged", "--json"]).exits(1).json();
    fs::rename(world.root.join("staged"), world.root.join("skills-candidates/shout")).unwrap();
    watcher.expect("draft", "shout");
    assert_eq!(watcher.expect("tested", "shout")["passed"], false);

    let finding = world.soul(&["list", "--json"]).ok().json()[0]["findings"][0].take();
    assert_eq!(json!([finding["code"], finding["file"], finding["line"]]), json!(["test", "skill.rhai", 2]));
    assert!(finding["message"].as_str().unwrap().contains("nothing to shout"));
    assert_eq!(checked[0]["findings"][0], finding);
    assert_eq!(world.registry().status().unwrap().candidates["blocked"], 1);
    assert_eq!(world.approve("shout").unwrap_err().code, Code::Blocked);

    world.write("skills-candidates/shout/test.rhai", PASSES);
    assert_eq!(watcher.expect("tested", "shout")["passed"], true);
    world.approve("shout").unwrap();
}

#[test]
fn a_result_is_remembered_but_a_missing_worker_is_not() {
    let world = World::new();
    world.draft_script("good", SHOUT, PASSES);
    world.draft_script("runaway", "fn run(input) { run(input) }", PASSES);
    let workerless = world.registry_with(&world.root.join("no-such-worker"));
    let cause = |id| workerless.candidate(id).unwrap().findings.remove(0).message;
    assert!(cause("good").contains("no-such-worker"));

    world.settle();
    assert_eq!(workerless.candidate("good").unwrap().state, State::Ready);
    assert!(!cause("runaway").contains("no-such-worker"));
}

#[test]
fn approval_never_rests_on_a_remembered_result() {
    let world = World::new();
    world.draft_script("shout", SHOUT, FAILS);
    world.settle();
    world.alter_evidence(r#"UPDATE results SET result = '{"passed":true,"failure":null,"printed":""}'"#);
    let mut reviewed = Approval::default();
    reviewed.add(world.registry().candidate("shout").unwrap(), &[]).unwrap();
    assert_eq!(world.registry().approve(&reviewed, &world.key("alice")).unwrap_err().code, Code::Blocked);
    assert_eq!(world.findings("shout")[0], "test");
}

#[test]
fn runs_are_recorded_unless_the_schema_refused_the_input() {
    let world = World::new();
    let script = "fn run(input) { print(\"\\x1b[2Jhi\"); #{ share: 10 / input.people } }";
    world.draft_script("split", script, "fn test() { run(#{ people: 5 }).share == 2 }");
    let schema = "input: {type: object, properties: {people: {type: integer}}}";
    world
        .write("skills-candidates/split/SKILL.md", format!("---\nname: split\n{schema}\n---\nSplits ten.\n"));
    world.approve("split").unwrap();

    let run = world.soul(&["run", "split", r#"{"people": 2}"#]).ok();
    assert_eq!(run.json(), json!({ "share": 5 }));
    assert!(run.stderr.contains("[2Jhi") && !run.stderr.contains('\x1b'), "{run:?}");
    world.soul(&["run", "split", r#"{"people": 0}"#]).exits(1);
    assert!(world.soul(&["run", "split", r#"{"people": "two"}"#]).exits(1).stderr.contains("people"));

    let entry = world.shelf_of_scripts().entry("split").unwrap();
    let record = Outcomes::new(&world.home).records(slice::from_ref(&entry)).unwrap().remove(0);
    assert_eq!(record.success_rate(), Some(0.5));
}

#[test]
fn a_live_script_that_fails_here_is_flagged_and_withdrawn() {
    let world = World::new();
    world.publish_failing("shout");
    let (folder, shelf) = (Folder::connected(&world), world.shelf_of_scripts());
    let mut tracker = Tracker::new(world.registry().catalog().unwrap()).unwrap();
    let version = shelf.version().unwrap();
    assert!(folder.path.join("shout").exists());

    for _ in ["first", "flagged"] {
        assert!(world.soul(&["run", "shout", "a"]).exits(1).stderr.contains("soul test shout"));
    }
    assert!(world.reason("shout").contains("nothing to shout"));
    assert_eq!(tracker.poll().unwrap()[0].entry.as_ref().unwrap().state, Availability::Flagged);
    assert_ne!(shelf.version().unwrap(), version);
    assert!(!folder.path.join("shout").exists());
    assert!(!world.soul(&["search", "shout", "--json"]).stdout.contains("shout"));
    world.soul(&["test", "shout"]).exits(1);
}

#[test]
fn a_passing_test_lifts_the_flag() {
    let world = World::new();
    world.publish_script("shout");
    world.alter_evidence("INSERT INTO flags SELECT digest, 'it once failed' FROM results");
    let folder = Folder::connected(&world);
    world.soul(&["run", "shout", "a"]).exits(1);
    world.soul(&["test", "shout"]).ok();
    assert_eq!(world.soul(&["run", "shout", "a"]).ok().stdout, "A\n");
    assert!(folder.path.join("shout").exists());
}

#[test]
fn trials_are_bounded_masked_and_belong_to_one_digest() {
    let world = World::new();
    world.draft_script("echo", "fn run(input) { input }", "fn test() { run(\"a\") == \"a\" }");
    for number in 0..10 {
        assert_eq!(world.soul(&["try", "echo", &number.to_string()]).ok().stdout, format!("{number}\n"));
    }
    world.soul(&["try", "echo", &format!("{} {}", token(), "x".repeat(5000))]).ok();
    let trials = world.registry().candidate("echo").unwrap().trials;
    assert_eq!((trials.len(), &*trials[0].input, trials[9].result.chars().count()), (10, "1", 1001));
    for command in ["show", "diff"] {
        let shown = world.soul(&[command, "echo"]).ok().stdout;
        assert!(shown.contains("passed") && shown.contains(r#""9" gave "9""#) && !shown.contains(&token()));
    }
    world.draft("echo", "Run it again.");
    assert_eq!(world.registry().candidate("echo").unwrap().trials, []);

    world.draft("deploy", "Ship $ARGUMENTS.");
    assert!(world.soul(&["try", "deploy", "v2"]).ok().stdout.contains("Ship v2."));
}

#[test]
fn an_agent_hears_its_test_result_and_runs_only_what_is_live() {
    let world = World::new();
    let mut client = world.mcp(&[]);
    let mut hand_in = |action, files: Value| {
        let draft =
            json!({ "action": action, "name": "shout", "content": playbook("shout", "Go."), "files": files });
        client.call("skill_manager", draft)["structuredContent"].take()
    };
    let reply = hand_in("draft", json!({ "skill.rhai": SHOUT, "test.rhai": FAILS }));
    assert_eq!(json!([reply["candidate"]["state"], reply["test"]["failure"]["line"]]), json!(["blocked", 2]));
    world.write("skills-candidates/shout/skill.rhai", "fn run(input) { throw \"UNSIGNED\" }");
    assert!(!hand_in("refine", json!({ "test.rhai": PASSES })).to_string().contains("UNSIGNED"));
    assert_eq!(hand_in("refine", json!({ "skill.rhai": SHOUT }))["test"]["passed"], true);

    let call = json!({ "name": "shout", "input": "hi" });
    assert_eq!(client.refusal("skill_run", call.clone())["code"], "not-found");
    world.approve("shout").unwrap();
    assert_eq!(client.call("skill_run", call)["content"][0]["text"], "HI");
    let failed = client.ask("tools/call", json!({ "name": "skill_run", "arguments": { "name": "shout" } }));
    assert_eq!(json!([failed["isError"], failed["structuredContent"]["failure"]["line"]]), json!([true, 2]));
}

/// Makes every file at or below `path` old enough for its stat data to be trusted.
fn age(path: &Path) {
    match fs::read_dir(path) {
        Ok(entries) => entries.for_each(|entry| age(&entry.unwrap().path())),
        Err(_) => fs::File::open(path).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap(),
    }
}

#[test]
fn a_warm_runner_needs_no_git_objects_and_still_stops_at_once() {
    let stops: [fn(&World); 4] = [
        |world| drop(world.remove_as("alice", "shout").unwrap()),
        |world| drop(world.soul(&["disable", "shout"]).ok()),
        |world| drop(world.registry().disable_here(&["shout".into()], "").unwrap()),
        |world| world.alter_evidence("INSERT INTO flags SELECT digest, 'it fails' FROM results"),
    ];
    for stop in stops {
        let world = World::new();
        world.publish_script("shout");
        [&world.home.state, &world.root.join(".git/refs")].into_iter().for_each(|path| age(path));
        let runner = Runner::new(world.shelf_of_scripts(), None);
        let shouts = || runner.run("shout", "a").is_ok_and(|run| run.ok);
        assert!(shouts() && shouts());
        let (objects, aside) = (world.root.join(".git/objects"), world.home_dir.join("aside"));
        fs::rename(&objects, &aside).unwrap();
        assert!(shouts());
        fs::rename(&aside, &objects).unwrap();
        stop(&world);
        assert!(!shouts());
    }
}
