//! Writes in a guarded folder: each becomes a candidate, is undone, and is never lost.

use std::{fs, os::unix::fs::symlink, path::PathBuf};

use soul::{
    export::{self, Look},
    skill::{Provenance, limits},
};

use crate::{
    export::with_user_tier,
    export_harness::{Folder, GUIDE, set, steps, write},
    world::{World, playbook, token},
};

fn refinement(world: &World) -> String {
    world.read("skills-candidates/deploy-refinement/SKILL.md").unwrap()
}

#[test]
fn an_edit_of_the_same_size_right_after_a_sync_is_captured_and_undone() {
    let world = World::new();
    world.publish("deploy", "One.");
    let folder = Folder::connected(&world);
    folder.save("deploy", "Two.");

    assert_eq!(folder.check(), ["captured deploy"]);
    assert!(world.queue().is_empty());
    assert_eq!(folder.sync(), ["captured deploy deploy-refinement"]);
    assert_eq!(folder.body("deploy").unwrap(), "One.");
    assert_eq!(world.registry().candidate("deploy").unwrap().provenance, Provenance::Agent);
    let holder = || export::captured_as(&world.home, &folder.path.join("deploy/SKILL.md")).unwrap();
    assert_eq!(holder().unwrap(), "deploy-refinement");
    world.assert_tidy();

    world.approve("deploy").unwrap();
    assert_eq!(folder.sync(), ["updated deploy"]);
    assert_eq!((folder.body("deploy").unwrap(), holder()), ("Two.".into(), None));
    assert_eq!(world.quarantined(), "");
}

#[test]
fn a_skill_written_file_by_file_adds_up_in_one_candidate() {
    let world = World::new();
    let folder = Folder::connected(&world);
    let files = [
        ("bin/run", "run".into()),
        ("SKILL.md", playbook("other-name", "Draft.")),
        ("SKILL.md", playbook("fresh", "Done.")),
    ];
    for (path, content) in &files {
        folder.write(&format!("fresh/{path}"), content);
        assert_eq!(folder.sync(), ["captured fresh fresh"]);
        assert!(folder.entries().is_empty());
    }
    assert_eq!(world.queue(), ["fresh"]);
    world.approve("fresh").unwrap();
    assert_eq!(
        (world.read("skills/fresh/bin/run").unwrap(), world.live("fresh").unwrap()),
        ("run".into(), "Done.".into())
    );
}

#[test]
fn separate_edits_merge_and_the_later_wins_a_clash() {
    let world = World::new();
    world.publish("deploy", "a\n\nb\n\nc\n\nd");
    let folder = Folder::connected(&world);
    for body in ["first\n\nb\n\nc\n\nd", "a\n\nb\n\nc\n\nsecond", "third\n\nb\n\nc\n\nd"] {
        folder.save("deploy", body);
        assert_eq!(folder.sync(), ["captured deploy deploy-refinement"]);
    }
    assert_eq!(refinement(&world), playbook("deploy", "third\n\nb\n\nc\n\nsecond"));
    assert!(world.git(&["log", "-p"]).contains("+first"));

    world.reject("deploy").unwrap();
    folder.save("deploy", "a\n\nfourth\n\nc\n\nd");
    folder.sync();
    assert_eq!(refinement(&world), playbook("deploy", "a\n\nfourth\n\nc\n\nd"), "rejected work stays out");
}

#[test]
fn an_edit_of_an_outdated_copy_keeps_its_base_and_spares_other_work() {
    let world = World::new();
    world.publish("deploy", "One.");
    let folder = Folder::connected(&world);
    world.refine("deploy", "Two.");
    world.write("skills-candidates/deploy-refinement/SKILL.md", "---\nrefines: deploy\n---\nA person's.\n");
    folder.save("deploy", "Edited.");

    assert_eq!(folder.sync(), ["captured deploy deploy-refinement-2"]);
    assert!(world.registry().candidate("deploy-refinement-2").unwrap().stale);
    assert!(refinement(&world).contains("A person's."));
    assert_eq!(folder.body("deploy").unwrap(), "Two.");
}

#[test]
fn what_must_stay_out_of_git_is_quarantined() {
    let world = World::new();
    world.publish("deploy", "One.");
    let folder = Folder::connected(&world);
    write(&world.home_dir.join("private/SKILL.md"), "Private.");
    folder.save("deploy", &token());
    folder.save("huge", "Weighty.");
    fs::File::create(folder.path.join("huge/data")).unwrap().set_len(limits::BYTES + 1).unwrap();
    symlink(world.home_dir.join("private"), folder.path.join("linked")).unwrap();

    let synced = folder.pass(&Look::All, &[]);
    assert_eq!(steps(&synced), ["captured deploy deploy-refinement", "removed huge", "removed linked"]);
    let kept = |step: usize| {
        PathBuf::from(synced.steps[step].message.as_ref().unwrap().split_once("kept in ").unwrap().1)
    };
    assert!(fs::read_to_string(kept(0).join("SKILL.md")).unwrap().contains(&token()));
    assert_eq!(fs::metadata(kept(1).join("data")).unwrap().len(), limits::BYTES + 1);
    assert!(kept(2).is_symlink());
    assert_eq!((folder.entries(), folder.body("deploy").unwrap()), (vec!["deploy".into()], "One.".into()));
    assert!(world.findings("deploy").contains(&"secret".into()));
    let history = world.git(&["log", "-p", "--all"]);
    assert!([&token(), "Weighty.", "Private."].iter().all(|text| !history.contains(text)));
}

#[test]
fn edits_of_lower_tiers_are_captured_and_a_personal_skill_stays_out_of_the_project() {
    let (world, personal) = with_user_tier();
    personal.publish("diary", "One.");
    let folder = Folder::connected(&world);
    folder.save("diary", "Two.");
    for file in ["a.txt", "b.txt"] {
        folder.write(&format!("{GUIDE}/{file}"), "More.");
        folder.sync();
    }

    assert_eq!(world.queue(), [format!("{GUIDE}-refinement")]);
    personal.approve("diary-refinement").unwrap();
    world.approve(GUIDE).unwrap();
    folder.sync();
    assert_eq!(folder.body("diary").unwrap(), "Two.");
    assert!(["a.txt", "b.txt"].iter().all(|file| folder.path.join(GUIDE).join(file).exists()));
}

#[test]
fn a_write_stays_in_place_while_git_is_busy_or_it_is_unfinished() {
    let world = World::new();
    world.publish("deploy", "One.");
    world.publish("other", "One.");
    let folder = Folder::connected(&world);
    folder.save("deploy", "Two.");
    fs::remove_dir_all(folder.path.join("other")).unwrap();

    world.write(".git/index.lock", "");
    assert_eq!(folder.sync(), ["failed deploy", "restored other"]);
    fs::remove_file(world.root.join(".git/index.lock")).unwrap();
    assert!(folder.pass(&Look::All, &["deploy"]).in_sync());
    assert!(folder.pass(&Look::Entries(set(&["other", "..", "../skills"])), &[]).in_sync());
    assert_eq!(folder.body("deploy").unwrap(), "Two.");
    assert_eq!(
        steps(&folder.pass(&Look::Entries(set(&["deploy"])), &[])),
        ["captured deploy deploy-refinement"]
    );
}

#[test]
fn a_write_in_a_folder_that_was_swapped_out_before_a_crash_is_recovered() {
    let world = World::new();
    world.publish("deploy", "One.");
    let folder = Folder::connected(&world);
    let state = fs::read_dir(world.home.state.join("targets")).unwrap().next().unwrap().unwrap().path();
    let manifest = rusqlite::Connection::open(state.join("manifest.db")).unwrap();
    let nonce: String = manifest.query_row("SELECT nonce FROM target", (), |row| row.get(0)).unwrap();
    let staging = folder.path.with_file_name(format!(".soul-tmp-{nonce}"));
    write(&staging.join("out/deploy/SKILL.md"), playbook("deploy", "Late."));
    write(&staging.join("out/deploy/node_modules/x"), "installed");
    write(&staging.join("scratch/half/SKILL.md"), "---\nna");

    assert_eq!(folder.sync(), ["captured deploy deploy-refinement"]);
    assert_eq!((world.queue().len(), refinement(&world)), (1, playbook("deploy", "Late.")));
    assert!(folder.path.join("deploy/node_modules/x").exists());
    assert!(!staging.exists());
}

#[test]
#[cfg(target_os = "linux")]
fn a_write_that_outlasts_a_pass_is_captured_in_full() {
    use std::io::Write;
    let world = World::new();
    world.publish("deploy", "One.");
    let folder = Folder::connected(&world);
    let mut file = fs::OpenOptions::new().append(true).open(folder.path.join("deploy/SKILL.md")).unwrap();
    writeln!(file, "Two.").unwrap();
    folder.sync();
    assert_eq!(folder.body("deploy").unwrap(), "One.");

    writeln!(file, "Three.").unwrap();
    drop(file);
    folder.sync();
    assert_eq!(refinement(&world), playbook("deploy", "One.\nTwo.\nThree."));
    assert_eq!(world.quarantined(), "");
}
