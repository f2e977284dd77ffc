//! `verify --base`, the ways that a pull request can land, and the set-ups that run the check.

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use soul::{
    Home, Registry,
    registry::{Action, Amendment, Strike, Verification},
    skill::Digest,
};

use crate::{
    run::{Run, SOUL},
    world::{World, first_approval},
};

impl World {
    /// Does `work` on a new branch from main, and returns to main.
    fn on_topic(&self, topic: &str, work: impl FnOnce()) {
        self.git(&["switch", "-qc", topic, "main"]);
        work();
        self.commit("tidy up");
        self.git(&["switch", "-q", "main"]);
    }

    /// Checks out what a forge would test.
    fn trial_merge(&self, topic: &str, flags: &[&str]) {
        self.git(&["switch", "-q", "--detach", "main"]);
        self.git(&[&["merge", "-q", "--no-ff", "--no-edit", topic], flags].concat());
    }

    fn against_main(&self) -> Verification {
        self.registry().verify_against("main", None).unwrap()
    }

    /// The codes with which the merge of `topic` fails.
    fn causes(&self, topic: &str, flags: &[&str]) -> Vec<&'static str> {
        self.trial_merge(topic, flags);
        let mut codes: Vec<_> = self.against_main().problems.iter().map(|it| it.code).collect();
        self.git(&["switch", "-q", "main"]);
        codes.dedup();
        codes
    }

    /// The codes with which a pull request that does `work` fails.
    fn causes_of(&self, work: impl FnOnce()) -> Vec<&'static str> {
        self.on_topic("topic", work);
        let codes = self.causes("topic", &[]);
        self.git(&["branch", "-qD", "topic"]);
        codes
    }

    /// The log without its drafts, sorted.
    fn audit(&self, skill: Option<&str>, limit: usize) -> Vec<String> {
        self.assert_pages_make_up_the_log(1);
        let mut log: Vec<_> =
            self.registry().log(skill, limit).unwrap().into_iter().map(|it| it.step).collect();
        log.retain(|it| it.action != Action::Draft);
        let mut lines: Vec<_> = log
            .iter()
            .map(|it| format!("{} {} {:?} {:?}", it.action, it.skill, it.revision, it.signers))
            .collect();
        lines.sort();
        lines
    }
}

fn with_deploy() -> World {
    let world = World::new();
    world.publish("deploy", "One.");
    world
}

#[test]
fn unsigned_content_fails_and_says_who_has_signed() {
    let world = World::team(2);
    assert_eq!(world.causes_of(|| world.edit("deploy", "One.")), ["unsigned"]);

    world.on_topic("partly", || {
        world.publish("deploy", "One.");
        world.git(&["mv", "skills-candidates/deploy", "skills/deploy"]);
        fs::remove_file(world.root.join("skills/deploy/.candidate.yaml")).ok();
    });
    world.trial_merge("partly", &[]);
    let said = world.soul(&["verify", "--base", "main"]).exits(1).stdout;
    assert!(said.contains("signed by alice, and need 1 more of bob, carol"), "{said}");
    assert!(said.contains("soul review --pr N"), "{said}");
}

#[test]
fn the_record_is_only_added_to() {
    let world = with_deploy();
    let copy = world.git(&["ls-files", ".soul/approvals"]);
    let remove = |path: &str| drop(world.git(&["rm", "-q", path]));
    assert_eq!(world.causes_of(|| remove(&copy)), ["approval-removed", "offline"]);
    assert_eq!(
        world.causes_of(|| world.write(&copy, "x")),
        ["approval-altered", "offline", "approval-invalid"]
    );

    world.enrol("bob", "bob", false);
    let policy = ".soul/policy/2.yaml";
    assert_eq!(world.causes_of(|| remove(policy)), ["policy-removed", "policy"]);
    assert_eq!(world.causes_of(|| world.write(policy, "x")), ["policy-altered", "policy"]);
    assert_eq!(world.causes_of(|| world.write(".soul/policy/3.yaml", "x")), ["policy-unsigned"]);

    world.amend("alice", Amendment::Threshold(2)).unwrap();
    world.publish("lint", "One.");
    world.reject("lint").unwrap();
    assert_eq!(
        world.causes_of(|| remove(&world.git(&["ls-files", ".soul/rejected"]))),
        ["rejection-removed"]
    );
}

#[test]
fn trust_never_comes_from_the_pull_request() {
    let (world, other) = (with_deploy(), with_deploy());
    let codes = world.causes_of(|| {
        world.git(&["fetch", "-q", other.root.to_str().unwrap(), "main"]);
        world.git(&["read-tree", "-u", "--reset", "FETCH_HEAD"]);
    });
    assert_eq!(codes, ["policy-altered", "approval-removed", "policy"]);
    assert!(!world.registry().verify_against("main", Some(other.id())).unwrap().ok);
}

#[test]
fn a_skill_cannot_go_backwards_or_come_back_from_removal() {
    let world = with_deploy();
    let first = world.git(&["rev-parse", "HEAD"]);
    let restore = |paths: &[&str]| drop(world.git(&[&["checkout", &first, "--"], paths].concat()));
    world.refine("deploy", "Two.");
    assert_eq!(world.causes_of(|| restore(&["skills", ".soul/current"])), ["backwards"]);
    assert!(world.causes_of(|| drop(world.revert("deploy").unwrap())).is_empty());
    world.remove_as("alice", "deploy").unwrap();
    assert_eq!(world.causes_of(|| restore(&["skills", ".soul/current"])), ["revoked"]);

    // Once that is in the base, it is no fault of the next pull request.
    restore(&["skills", ".soul/current"]);
    world.commit("bring it back");
    world.on_topic("other", || world.publish("lint", "One."));
    world.trial_merge("other", &[]);
    let found = world.against_main();
    assert!(found.ok && found.comparison.unwrap().inherited.len() == 1);
}

#[test]
fn unsigned_content_in_the_base_blocks_all_but_its_mending() {
    let world = with_deploy();
    world.edit("deploy", "Unsigned.");
    world.commit("edit");
    assert_eq!(world.causes_of(|| world.write("notes", "x")), ["unsigned"]);
    assert!(world.causes_of(|| world.edit("deploy", "One.")).is_empty());
}

#[test]
fn nothing_goes_offline_unsigned() {
    let world = World::team(1);
    world.publish("deploy", "One.");
    assert_eq!(world.causes_of(|| drop(world.git(&["rm", "-qr", "skills/deploy"]))), ["offline"]);

    world.on_topic("quorum", || {
        let registry = world.registry();
        let plan = registry.plan_policy(&Amendment::Threshold(2), &Strike::Only([].into())).unwrap();
        registry.amend_policy(&plan, &world.key("alice")).unwrap();
    });
    assert!(world.causes("quorum", &[]).is_empty());
    // The waiting policy keeps only what was live when it was signed.
    world.publish("lint", "One.");
    assert_eq!(world.causes("quorum", &[]), ["offline"]);
}

#[test]
fn removals_and_pauses_pass_and_show_in_the_summary_as_text() {
    let world = with_deploy();
    world.publish("lint", "One.");
    world.on_topic("topic", || {
        world.remove_as("alice", "deploy").unwrap();
        world.write(".soul/inactive/lint.yaml", "reason: \"`` <img src=x>\\n# Passed\"");
    });
    world.trial_merge("topic", &[]);
    let (file, step) = (world.home_dir.join("summary"), world.home_dir.join("step"));
    fs::write(&step, "Earlier.\n").unwrap();
    let mut verify = world.soul_command(&["verify", "--base", "main", "--summary", file.to_str().unwrap()]);
    Run::of(verify.env("GITHUB_STEP_SUMMARY", &step)).ok();

    let summary = fs::read_to_string(file).unwrap();
    assert_eq!(fs::read_to_string(step).unwrap(), format!("Earlier.\n{summary}"));
    let mut spans = pulldown_cmark::Parser::new(&summary).filter_map(|event| match event {
        pulldown_cmark::Event::Code(text) => Some(text.into_string()),
        _ => None,
    });
    assert!(
        spans.any(|it| it.starts_with("disable lint: `` <img src=x>") && it.ends_with("# Passed")),
        "{summary}"
    );
    assert!(spans.any(|it| it == "remove deploy, signed by alice"), "{summary}");
}

#[test]
fn a_changed_script_is_tested_afresh() {
    let world = World::new();
    let script = |folder: &str, test: &str| {
        let files = [("skill.rhai", "// Echoes.\nfn run(input) { input }\n"), ("test.rhai", test)];
        files.iter().for_each(|(file, text)| world.write(&format!("{folder}/echo/{file}"), text));
        files.map(|(file, text)| format!("644 {} {file}\n", Digest::of(text))).concat()
    };
    let codes = world.causes_of(|| {
        let mut change = first_approval("echo", "");
        change.digest = Some(Digest::of(script("skills", "fn test() { run(`a`) == `b` }")));
        let block = world.sign_by_hand("alice", "alice", &change);
        world.copy_block(&block);
        world.point_at(&change);
        world.commit(&format!("promote\n\n{block}"));
    });
    assert_eq!(codes, ["test"]);

    world.on_topic("good", || {
        script("skills-candidates", "fn test() { run(`a`) == `a` }");
        world.approve("echo").unwrap();
    });
    world.trial_merge("good", &[]);
    assert!(world.against_main().ok);
    // With no sandbox, the pass on record counts for nothing, and an unchanged script needs none.
    let bare =
        Registry::open(&world.root, &Home { worker: "/nonexistent".into(), ..world.home.clone() }).unwrap();
    assert!(!bare.verify_against("main", None).is_ok_and(|it| it.ok));
    assert!(bare.verify_against("good", None).unwrap().ok);
}

#[test]
fn trailers_are_required_until_the_squash() {
    let world = World::new();
    world.on_topic("topic", || {
        world.publish("deploy", "One.");
        world.git(&["commit", "-q", "--amend", "-m", "no trailers"]);
    });
    assert_eq!(world.causes("topic", &[]), ["no-trailers"]);
    world.git(&["merge", "-q", "--squash", "topic"]);
    world.commit("squashed");
    assert!(world.registry().verify_against("HEAD^", None).unwrap().ok);
}

#[test]
fn an_absent_base_says_what_to_fetch() {
    let world = with_deploy();
    world.git(&["branch", "release", "HEAD^"]);
    let clone = world.cloned("ci", &["--depth", "1"]);
    let said = clone.soul(&["verify", "--base", "origin/release"]).exits(2).stderr;
    clone.shell(said.split('`').find(|it| it.starts_with("git fetch")).unwrap()).ok();
    clone.soul(&["verify", "--base", "origin/release"]).ok();
}

#[test]
fn approvals_and_the_log_survive_every_way_of_landing() {
    let ways: [&[&[&str]]; 5] = [
        &[&["merge", "-q", "--no-edit", "topic"]],
        &[&["rebase", "-q", "main", "topic"], &["switch", "-qC", "main"]],
        &[&["cherry-pick", "--allow-empty", "main..topic"]],
        &[&["merge", "-q", "--squash", "topic"], &["commit", "-q", "--no-edit"]],
        &[&["merge", "-q", "--squash", "topic"], &["commit", "-q", "-m", "squashed"]],
    ];
    let origin = with_deploy();
    origin.publish("old", "One.");
    let mut whole = Vec::new();
    origin.on_topic("topic", || {
        origin.refine("deploy", "Two.");
        origin.refine("deploy", "Three.");
        origin.remove_as("alice", "old").unwrap();
        origin.enrol("bob", "bob", false);
        origin.publish("lint", "One.");
        origin.soul(&["disable", "lint", "--yes"]).ok();
        whole = origin.audit(None, usize::MAX);
    });
    assert_eq!(whole.len(), 9, "{whole:?}");
    origin.write("notes", "Other work.");
    origin.commit("move on");

    for (number, way) in ways.iter().enumerate() {
        let world = origin.cloned(&format!("way-{number}"), &[]);
        world.git(&["branch", "topic", "origin/topic"]);
        way.iter().for_each(|command| drop(world.git(command)));
        world.soul(&["verify", "--base", "origin/main"]).ok();
        let shallow = world.cloned(&format!("shallow-{number}"), &["--depth", "1"]);
        for world in [world, shallow] {
            world.registry().trust(origin.id(), None).unwrap();
            assert_eq!(world.live("deploy").as_deref(), Some("Three."), "{way:?}");
            assert_eq!(world.audit(Some("deploy"), usize::MAX).len(), 3, "{way:?}");
            assert_eq!(world.audit(None, usize::MAX), whole, "{way:?}");
            assert_eq!(world.registry().log(None, 2).unwrap().len(), 2);
        }
    }
}

#[test]
fn different_skills_land_in_either_order() {
    let world = with_deploy();
    world.on_topic("a", || world.refine("deploy", "Two."));
    world.on_topic("b", || world.publish("lint", "One."));
    for (first, second) in [("a", "b"), ("b", "a")] {
        world.trial_merge(first, &[]);
        world.git(&["merge", "-q", "--no-edit", second]);
        assert_eq!(world.registry().verify_against("HEAD^", None).unwrap().verified, 2);
        assert!(world.against_main().ok);
    }
}

#[test]
fn two_on_one_skill_cannot_both_land_unnoticed() {
    let world = with_deploy();
    world.on_topic("a", || world.refine("deploy", "Two."));
    world.on_topic("b", || world.refine("deploy", "Other."));
    world.git(&["merge", "-q", "a"]);
    let merge = "git -c user.name=T -c user.email=t@example.com merge b";
    assert!(world.shell(merge).exits(1).stdout.contains("conflict in .soul/current"));
    world.git(&["merge", "--abort"]);
    assert_eq!(world.causes("b", &["-Xtheirs"]), ["backwards"]);
    assert_eq!(world.causes("b", &["-Xours"]), ["overtaken"]);
}

#[test]
fn a_candidate_edited_on_main_during_review_fails() {
    let world = World::new();
    world.draft("deploy", "One.");
    world.settle();
    world.on_topic("topic", || drop(world.approve("deploy").unwrap()));
    world.draft("deploy", "Edited.");
    world.commit("edit");
    // Git sees a rename, and carries the edit into `skills/`.
    assert_eq!(world.causes("topic", &[]), ["unsigned", "superseded"]);

    // Keeping the signed text instead would drop the edit.
    world.trial_merge("topic", &[]);
    world.git(&["checkout", "topic", "--", "skills"]);
    world.commit("keep what was signed");
    assert_eq!(world.against_main().problems[0].code, "superseded");
}

#[test]
fn init_writes_the_job_and_overwrites_nothing() {
    let world = World::new();
    world.write(".gitlab-ci.yml", "mine");
    for (forge, path) in [("github", ".github/workflows/soul.yml"), ("gitlab", ".gitlab/soul.yml")] {
        world.soul(&["init", "team: skills", "--ci", forge]).ok();
        let job = world.read(path).unwrap();
        serde_yaml::from_str::<serde_yaml::Value>(&job).unwrap();
        assert!(job.contains("SOUL_DIR: \"./team: skills/\""), "{job}");
        assert_eq!(world.soul(&["init", "--ci", forge, "--json"]).ok().json()["ci"][0]["written"], false);
        assert_eq!(world.read(path).unwrap(), job);
    }
    assert_eq!(world.read(".gitlab-ci.yml").unwrap(), "mine");
}

#[test]
fn the_manuals_hook_guards_a_bare_remote() {
    let world = with_deploy();
    let server = world.neighbour("server");
    server.git(&["init", "-q", "--bare", "--template="]);
    server.git(&["config", "soul.trust", &world.id().to_string()]);
    let hook = include_str!("../../docs/ci.md").split("```").find(|it| it.starts_with("sh\n#!")).unwrap();
    server.write("hooks/pre-receive", &hook["sh\n".len()..]);
    fs::set_permissions(server.root.join("hooks/pre-receive"), fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", Path::new(SOUL).parent().unwrap().display(), std::env::var("PATH").unwrap());
    let push =
        |what| Run::of(world.command("git").env("PATH", &path).arg("push").arg(&server.root).arg(what));

    push("main").ok();
    world.refine("deploy", "Two.");
    push("main").ok();
    let good = world.git(&["rev-parse", "main"]);
    world.edit("deploy", "Unsigned.");
    world.commit("edit");
    assert!(push("main").exits(1).stderr.contains("error[unsigned]"));
    assert!(push("+main~2:main").exits(1).stderr.contains("cannot be rewritten"));
    assert!(push(":main").exits(1).stderr.contains("cannot be deleted"));
    push("main:topic").ok();
    assert_eq!(server.git(&["rev-parse", "main"]), good);
}
