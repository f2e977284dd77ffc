//! Importing from repositories, archives and lockfiles, and following upstream. Nothing leaves the machine.

use std::{
    fs,
    io::{Cursor, Write},
    os::unix::fs::{PermissionsExt, symlink},
};

use serde_json::{Value, json};
use zip::{ZipWriter, write::SimpleFileOptions};

use crate::world::{World, playbook, text_below};

const STEPS: &str = "One.\n\nTwo.\n\nThree.";

/// Somebody's repository, which `world` knows as `acme/kit`. Every other https address leads nowhere.
struct Kit(World);

impl Kit {
    fn beside(world: &World) -> Self {
        let kit = Self(world.neighbour("upstream"));
        kit.0.git(&["init", "-q", "-b", "main"]);
        kit.0.git(&["init", "-q", "--bare", "-b", "main", "../acme/kit.git"]);
        let rewrite = format!("url.file://{}/.insteadOf", kit.0.home_dir.display());
        for prefix in ["https://", "https://github.com/", "https://me:hunter2@github.com/"] {
            world.git(&["config", "--global", "--add", &rewrite, prefix]);
        }
        kit.0.edit("pdf", STEPS);
        kit.0.edit("csv", STEPS);
        kit.push();
        kit
    }

    fn push(&self) {
        self.0.commit("Work");
        self.0.git(&["push", "-q", "--force", "--all", "../acme/kit.git"]);
    }

    fn publish(&self, name: &str, body: &str) {
        self.0.edit(name, body);
        self.push();
    }
}

/// A registry in which both of the kit's skills are live.
fn following() -> (World, Kit) {
    let world = World::new();
    let kit = Kit::beside(&world);
    world.soul(&["add", "acme/kit"]).ok();
    world.approve_as("alice", &["csv", "pdf"]).unwrap();
    (world, kit)
}

fn column(rows: &Value, field: &str) -> Vec<String> {
    rows.as_array().unwrap().iter().map(|row| row[field].as_str().unwrap().into()).collect()
}

/// The states of `csv` and `pdf` after an update.
#[track_caller]
fn update(world: &World, flags: &[&str], code: i32) -> Vec<String> {
    column(&world.soul(&[&["update", "--json"], flags].concat()).exits(code).json(), "state")
}

fn zip(fill: impl FnOnce(&mut ZipWriter<Cursor<Vec<u8>>>)) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    fill(&mut archive);
    archive.finish().unwrap().into_inner()
}

fn put(archive: &mut ZipWriter<Cursor<Vec<u8>>>, path: &str, text: &str, mode: u32) {
    let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    archive.start_file(path, options.unix_permissions(mode)).unwrap();
    archive.write_all(text.as_bytes()).unwrap();
}

#[test]
fn every_spelling_of_a_place_records_the_same_origin_without_credentials() {
    let world = World::new();
    let kit = Kit::beside(&world);
    kit.0.git(&["checkout", "-q", "-b", "release/1"]);
    kit.publish("pdf", "Released.");
    let commit = kit.0.git(&["rev-parse", "HEAD"]);
    for source in [
        &["acme/kit/skills/pdf@release/1"][..],
        &["acme/kit", "--ref", "release/1", "--skill", "pdf"],
        &["acme/kit@release/1", "--path", "skills/pdf/"],
        &["https://me:hunter2@github.com/acme/kit.git#release/1:skills/pdf"],
        &["https://github.com/acme/kit/tree/release/1/skills/pdf"],
    ] {
        let added = world.soul(&[&["add", "--json"], source].concat()).ok().json()["added"].take();
        let digest = &column(&added, "digest")[0];
        let origin = format!(
            "https://github.com/acme/kit.git#release/1:skills/pdf (commit {commit}, digest {digest})"
        );
        assert_eq!(
            (column(&added, "origin"), column(&added, "provenance")),
            (vec![origin], vec!["ported".into()])
        );
        assert_eq!(world.live("pdf"), None);
        world.reject("pdf").unwrap();
    }
    assert!(!world.git(&["log", "--all", "-p"]).contains("hunter2"));
    assert_eq!(text_below(&world.home.cache.join("sources")), "");

    world.soul(&["add", "acme/kit", "--skill", "pdf", "--skill", "absent"]).exits(1);
    world.soul(&["add", "acme/kit", "--ref", "main:refs/heads/x"]).exits(2);
    assert!(
        !world.soul(&["add", "https://me:hunter2@github.com/acme/no"]).exits(2).stderr.contains("hunter2")
    );
    assert_eq!(world.queue(), [""; 0]);
    world.assert_tidy();
}

#[test]
fn a_repository_gives_exact_bytes_both_namesakes_and_no_link() {
    let world = World::new();
    let kit = Kit::beside(&world);
    kit.0.write(".gitattributes", "* eol=crlf ident\n");
    kit.0.write("skills/pdf/run.sh", "echo $Id$\n");
    fs::set_permissions(kit.0.root.join("skills/pdf/run.sh"), fs::Permissions::from_mode(0o755)).unwrap();
    kit.0.write("work/pdf/SKILL.md", playbook("pdf", "Another."));
    symlink("../pdf/run.sh", kit.0.root.join("skills/csv/link")).unwrap();
    kit.push();

    let bare = kit.0.home_dir.join("acme/kit.git");
    let done = world.soul(&["add", "--json", bare.to_str().unwrap()]).exits(1).json();
    assert_eq!(world.queue(), ["pdf", "pdf-2"]);
    assert!(column(&done["skipped"], "path")[0].ends_with("kit.git#:skills/csv"), "{done}");
    let files = world.registry().candidate("pdf").unwrap().read().unwrap().files;
    let script = files.get("run.sh").unwrap();
    assert_eq!((&script.bytes[..], script.executable), (&b"echo $Id$\n"[..], true));
}

#[test]
fn an_archive_keeps_modes_and_drops_junk_and_links() {
    let world = World::new();
    let bytes = zip(|archive| {
        put(archive, "pdf\\SKILL.md", &playbook("pdf", STEPS), 0o644);
        put(archive, "./pdf/run.sh", "true\n", 0o755);
        put(archive, "__MACOSX/other/SKILL.md", "fork", 0o644);
        put(archive, "csv/SKILL.md", &playbook("csv", STEPS), 0o644);
        archive.add_symlink("csv/out", "../pdf", SimpleFileOptions::default()).unwrap();
        put(archive, "csv/out/planted", "text", 0o644);
    });
    world.write("../Kit.skill", bytes);
    let done = world.soul(&["add", "--json", "../Kit.skill"]).exits(1).json();
    assert_eq!(column(&done["added"], "origin"), ["Kit.skill/pdf"]);
    assert_eq!(column(&done["skipped"], "path"), ["../Kit.skill/csv"]);
    let files = world.registry().candidate("pdf").unwrap().read().unwrap().files;
    let modes: Vec<_> = files.iter().map(|file| (file.path.as_str(), file.executable)).collect();
    assert_eq!(modes, [("SKILL.md", false), ("run.sh", true)]);
}

#[test]
fn a_bad_archive_is_refused_whole_and_says_why() {
    let world = World::new();
    let holding = |path| zip(|archive| put(archive, path, &playbook("pdf", STEPS), 0o644));
    let good = holding("SKILL.md");
    let find = |text: &[u8]| good.windows(text.len()).position(|it| it == text).unwrap();
    let flipped = |at: usize| [&good[..at], &[good[at] ^ 1], &good[at + 1..]].concat();
    for (bytes, cause) in [
        (holding("../SKILL.md"), "leads out"),
        (good[..good.len() / 2].to_vec(), "damaged"),
        (flipped(find(b"Three")), "damaged"),
        (flipped(find(b"PK\x01\x02") + 8), "encrypted"),
    ] {
        world.write("../kit.zip", bytes);
        let run = world.soul(&["add", "../kit.zip"]);
        assert!(run.code != 0 && run.stderr.contains(cause), "{cause}: {run:?}");
    }
    assert_eq!(world.queue(), [""; 0]);
}

#[test]
fn a_lockfile_s_bad_entries_fail_alone() {
    let world = World::new();
    let _kit = Kit::beside(&world);
    world.write("../mine/notes/SKILL.md", playbook("notes", STEPS));
    let lock = json!({"version": 3, "skills": {
        "broken": 7,
        "pdf": {"source": "acme/kit", "sourceType": "github", "ref": "main", "skillPath": "skills/pdf/SKILL.md",
                "sourceUrl": "https://github.com/acme/kit.git"},
        "csv": {"source": "acme/kit", "sourceType": "github", "computedHash": "0"},
        "absent": {"source": "acme/kit", "sourceType": "github"},
        "far": {"source": "acme/gone", "sourceType": "github"},
        "notes": {"source": "./mine", "sourceType": "local"},
    }});
    world.write("../skills-lock.json", format!("\u{feff}{lock:#}").replace('\n', "\r\n"));
    let done = world.soul(&["add", "--json", "../skills-lock.json"]).exits(1).json();
    assert_eq!(world.queue(), ["csv", "notes", "pdf"]);
    assert_eq!(column(&done["skipped"], "path"), ["broken", "absent", "far"]);
}

#[test]
fn an_update_keeps_local_edits_and_is_queued_once() {
    let (world, kit) = following();
    world.refine("pdf", &STEPS.replace("One", "Mine"));
    assert_eq!(update(&world, &[], 0), ["current", "current"]);
    kit.publish("pdf", &STEPS.replace("Three", "Theirs"));
    assert_eq!(update(&world, &["--check"], 0), ["current", "available"]);
    assert_eq!(world.queue(), [""; 0]);

    assert_eq!(update(&world, &[], 0), ["current", "queued"]);
    let path = format!("skills-candidates/{}/SKILL.md", world.queue()[0]);
    assert_eq!(world.read(&path), Some(playbook("pdf", "Mine.\n\nTwo.\n\nTheirs.")));
    assert_eq!(world.live("pdf").unwrap(), "Three.");

    let reviewed = playbook("pdf", "Reviewed.\n\nTwo.\n\nTheirs.");
    world.write(&path, &reviewed);
    assert_eq!(update(&world, &[], 0), ["current", "waiting"]);
    kit.publish("pdf", &STEPS.replace("Three", "Later"));
    assert_eq!(update(&world, &["pdf"], 0), ["waiting"]);
    assert_eq!((world.queue().len(), world.read(&path)), (1, Some(reviewed)));

    world.approve(&world.queue()[0]).unwrap();
    world.soul(&["update"]).ok();
    assert_eq!(world.read(&path), Some(playbook("pdf", "Reviewed.\n\nTwo.\n\nLater.")));
    world.assert_tidy();
}

#[test]
fn a_clash_with_upstream_is_a_finding() {
    let (world, kit) = following();
    world.refine("pdf", "Mine.");
    kit.publish("pdf", "Theirs.");
    assert_eq!(update(&world, &[], 0), ["current", "queued"]);
    assert_eq!(world.findings(&world.queue()[0]), ["conflict"]);
}

#[test]
fn a_vanished_base_stops_only_the_skill_that_needs_it() {
    let (world, kit) = following();
    world.refine("csv", "Mine.");
    kit.0.git(&["update-ref", "-d", "refs/heads/main"]);
    kit.0.edit("csv", "Rewritten.");
    kit.publish("pdf", "Rewritten.");
    kit.0.git(&["-C", "../acme/kit.git", "gc", "-q", "--prune=now"]);
    assert_eq!(update(&world, &[], 1), ["failed", "queued"]);
}

#[test]
fn moved_deleted_and_unreachable_skills_are_reported_and_stay_live() {
    let (world, kit) = following();
    kit.0.git(&["mv", "skills/pdf", "pdf"]);
    kit.0.git(&["rm", "-rq", "skills/csv"]);
    kit.push();
    assert_eq!(update(&world, &[], 1), ["deleted", "moved"]);
    assert!(world.soul(&["update"]).stdout.contains("moved it to https://github.com/acme/kit.git#:pdf"));
    fs::remove_dir_all(kit.0.home_dir.join("acme")).unwrap();
    assert_eq!(update(&world, &[], 1), ["failed", "failed"]);
    assert_eq!((world.queue().len(), world.live("csv").unwrap()), (0, "Three.".into()));
}

#[test]
fn an_agents_edit_keeps_the_skill_following_its_upstream() {
    let (world, kit) = following();
    let folder = crate::export_harness::Folder::connected(&world);
    folder.save("pdf", &STEPS.replace("One", "The agent's"));
    folder.sync();
    world.approve("pdf").unwrap();

    kit.publish("pdf", &STEPS.replace("Three", "Theirs"));
    assert_eq!(update(&world, &["--check"], 0), ["current", "available"]);
}
