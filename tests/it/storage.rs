//! What Soul does to git and to the disk: exact bytes, no secrets, and nothing of the user's touched.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::PathBuf,
};

use soul::{Code, Registry, skill::File, sources};

use crate::world::{World, playbook, text_below, token};

/// Imports all of `source`, and says how many skills that added.
fn add(registry: &Registry, source: PathBuf) -> usize {
    sources::add(registry, &sources::Request { source, ..Default::default() }, &|_, _| {})
        .unwrap()
        .added
        .len()
}

/// Every object, reachable or not.
fn objects(world: &World) -> String {
    world.git(&["cat-file", "--batch-all-objects", "--batch"])
}

#[test]
fn a_secret_stays_out_of_git_and_reaches_the_quarantine() {
    let world = World::new();
    world.publish("deploy", "One.");
    world.edit("deploy", &format!("edited {}", token()));
    world.draft("drafted", &format!("drafted {}", token()));
    fs::write(world.home_dir.join("added.md"), playbook("added", &format!("added {}", token()))).unwrap();
    add(&world.registry(), world.home_dir.join("added.md"));
    world.settle();
    for (id, text) in [("deploy", "edited"), ("drafted", "drafted"), ("added", "added")] {
        assert_eq!(world.approve(id).unwrap_err().code, Code::Held);
        world.reject(id).unwrap();
        assert!(world.quarantined().contains(&format!("{text} {}", token())));
    }
    assert!(!objects(&world).contains(&token()));
    assert_eq!(world.live("deploy").unwrap(), "One.");
    world.assert_tidy();
}

#[test]
fn an_allowed_hold_is_recorded_and_troubles_no_other_skill() {
    let world = World::new();
    world.draft("secret", &token());
    world.draft("hidden", "a\u{202e}b");
    world.write("skills-candidates/broken/SKILL.md", "---\nname: [\n  - {\n---\nBody.\n");
    let (registry, allow) = (world.registry(), ["secret", "hidden-text", "frontmatter"].map(String::from));
    registry.approve(&registry.plan_approval_of_all(&allow, true).unwrap(), &world.key("alice")).unwrap();
    assert!(world.git(&["log", "-1", "--format=%B"]).contains("Soul-Allow: secret secret\n"));
    assert_eq!(world.settle(), []);
    world.publish("deploy", "Hello.");
    assert_eq!(registry.verify(None).unwrap().verified, 4);
    assert_eq!((world.queue(), world.quarantined()), (vec![], String::new()));
    world.assert_tidy();
}

#[test]
fn modes_line_ends_and_binaries_arrive_exactly() {
    let world = World::new();
    world.git(&["config", "core.autocrlf", "true"]);
    world.write(".gitattributes", "* text eol=lf ident\n");
    world.commit("convert everything");
    let files = [
        File::new(
            "SKILL.md",
            format!("\u{feff}{}$Id$\n", playbook("deploy", "Hello.").replace('\n', "\r\n")),
        ),
        File::new("a-b", ""),
        File::new("a/é.bin", Vec::from_iter(0..=255)),
        File { executable: true, ..File::new("run.sh", "#!/bin/sh\n") },
    ];
    files
        .iter()
        .for_each(|file| world.write(&format!("skills-candidates/deploy/{}", file.path), &file.bytes));
    let script = world.root.join("skills-candidates/deploy/run.sh");
    fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();
    world.approve("deploy").unwrap();
    fs::set_permissions(world.root.join("skills/deploy/run.sh"), fs::Permissions::from_mode(0o644)).unwrap();
    world.reject("deploy").unwrap();

    assert_eq!(**world.registry().catalog().unwrap().get("deploy").unwrap().files(), files);
    assert!(world.registry().verify(None).unwrap().ok);
    assert!(world.cloned("second", &[]).registry().verify(Some(world.id())).unwrap().ok);
    world.assert_tidy();
}

#[test]
fn the_users_own_work_is_left_as_it_was_in_any_kind_of_index() {
    for setup in ["--no-split-index", "--split-index", "--index-version=4"] {
        let world = World::new();
        ["staged", "unstaged", "deleted"].iter().for_each(|name| world.write(name, "old"));
        world.commit("mine");
        world.git(&[vec!["update-index"], setup.split('=').collect()].concat());
        ["staged", "new", "intended", "untracked"].iter().for_each(|name| world.write(name, "new"));
        world.git(&["add", "staged", "new"]);
        world.git(&["add", "-N", "intended"]);
        world.git(&["rm", "-q", "deleted"]);
        ["staged", "unstaged"].iter().for_each(|name| world.write(name, "now"));
        let work =
            || [&["status", "--porcelain=2"][..], &["diff"], &["diff", "--cached"]].map(|it| world.git(it));
        let before = work();

        world.publish("deploy", "One.");
        world.refine("deploy", "Two.");
        assert_eq!(work(), before, "{setup}");
    }
}

#[test]
fn a_skill_outside_a_sparse_checkout_is_still_live() {
    for index in ["--no-sparse-index", "--sparse-index"] {
        let world = World::new();
        ["here", "away"].iter().for_each(|name| world.publish(name, "One."));
        // Git leaves in place any file whose index entry it has not refreshed.
        world.assert_tidy();
        world.git(&["sparse-checkout", "set", index, ".soul", "skills/here", "skills-candidates"]);
        assert_eq!(world.read("skills/away/SKILL.md"), None);
        assert_eq!(world.settle(), []);
        world.refine("here", "Two.");
        world.assert_tidy();
        assert_eq!(
            (world.live("here").unwrap(), world.live("away").unwrap()),
            ("Two.".into(), "One.".into())
        );
        world.draft("away", "A namesake.");
        assert_eq!(world.findings("away"), ["name-taken"]);
    }
}

#[test]
fn nothing_is_written_or_committed_through_a_link() {
    for folder in [".soul/approvals", ".soul/current", "skills", "skills-candidates"] {
        let world = World::new();
        world.publish("first", "Hello.");
        world.draft("deploy", "Not for git.");
        let (inside, outside) = (world.root.join(folder), world.home_dir.join("outside"));
        fs::rename(&inside, &outside).and_then(|()| symlink(&outside, &inside)).unwrap();
        let before = text_below(&outside);

        let refusal = world.approve("deploy").unwrap_err();
        assert!(refusal.message.contains(&format!("{folder} is a symlink")), "{refusal}");
        assert_eq!(text_below(&outside), before);
        assert_eq!(world.live("first").unwrap(), "Hello.");
        if folder == "skills-candidates" {
            let everything = soul::registry::Scope::all();
            assert!(world.registry().reconcile(&everything, &soul::registry::Overdue::All).is_err());
            assert!(!objects(&world).contains("Not for git."));
        }
    }
}

#[test]
fn junk_is_kept_unless_it_is_in_a_signed_files_way() {
    let world = World::new();
    world.draft("deploy", "One.");
    world.write("skills-candidates/deploy/tool", "a file");
    world.write("skills-candidates/deploy/node_modules/x", "installed");
    world.approve("deploy").unwrap();
    fs::remove_file(world.root.join("skills/deploy/tool")).unwrap();
    world.write("skills/deploy/tool/lib/__pycache__/x.pyc", "compiled");
    world.reject("deploy").unwrap();

    assert_eq!(world.read("skills/deploy/tool").unwrap(), "a file");
    assert_eq!(world.read("skills/deploy/node_modules/x").unwrap(), "installed");
    assert_eq!(world.quarantined(), "compiled");
}

#[test]
fn a_large_import_makes_a_sound_pack() {
    let world = World::new();
    let mut rng = fastrand::Rng::with_seed(1);
    for number in 0..60 {
        let folder = world.home_dir.join(format!("source/s{number}"));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("SKILL.md"), playbook(&format!("s{number}"), "Hello.")).unwrap();
        fs::write(folder.join("noise.bin"), Vec::from_iter((0..number * number * 9).map(|_| rng.u8(128..))))
            .unwrap();
    }
    let registry = world.registry();
    assert_eq!(add(&registry, world.home_dir.join("source")), 60);
    assert!(!world.git(&["count-objects", "-v"]).contains("\npacks: 0"));
    world.shell("git index-pack --verify --strict .git/objects/pack/*.pack").ok();
    registry.approve(&registry.plan_approval_of_all(&[], true).unwrap(), &world.key("alice")).unwrap();
    assert_eq!(registry.verify(None).unwrap().verified, 60);
    world.assert_tidy();
}

#[test]
fn an_interrupted_write_is_finished_by_the_next_command() {
    let world = World::new();
    world.publish("deploy", "One.");
    world.edit("deploy", "Two.");
    world.settle();
    // The files are written after the refs have moved. A quarantine that cannot be made stops that halfway.
    world.write("skills-candidates/deploy-refinement/.DS_Store", "junk");
    let obstacle = world.registry().state_dir().join("quarantine");
    fs::write(&obstacle, "").unwrap();
    assert_eq!(world.approve("deploy").unwrap_err().code, Code::Io);
    assert_ne!(world.git(&["status", "--porcelain"]), "");

    // A process that is killed there also leaves its lock.
    world.write(".git/index.lock", "held by soul\n");
    fs::remove_file(obstacle).unwrap();
    assert_eq!(world.live("deploy").unwrap(), "Two.");
    assert_eq!((world.read(".git/index.lock"), world.quarantined()), (None, "junk".into()));
    world.assert_tidy();
}

#[test]
fn a_reftable_is_named_as_the_reason_that_nothing_is_written() {
    let world = World::new();
    world.draft("deploy", "Run the tests.");
    world.write(".git/reftable/tables.list", "");

    assert!(world.approve("deploy").unwrap_err().message.contains("reftable"));
    assert_eq!(world.queue(), ["deploy"]);
}
