//! Starting a registry where there is already something, and its preferences.

use std::fs;

use soul::registry::{Area, Drafts, Overdue, Scope, Spot};

use crate::world::{World, playbook};

/// Lays skills out at these paths under `skills/`, and has one approval take them all live.
fn adopt(library: &[(&str, &str)]) {
    for tracked in [false, true] {
        let world = World::empty();
        library.iter().for_each(|(path, name)| world.write(&format!("skills/{path}"), playbook(name, path)));
        if tracked {
            world.git(&["init", "-q"]);
            world.commit("my skills");
        }
        world.init();
        assert!(library.iter().all(|(_, name)| world.live(name).is_none()));
        let registry = world.registry();
        registry.approve(&registry.plan_approval_of_all(&[], true).unwrap(), &world.key("alice")).unwrap();

        for (path, name) in library {
            assert_eq!(world.live(name).as_deref(), Some(*path), "tracked: {tracked}");
        }
        assert_eq!(registry.verify(None).unwrap().verified, library.len());
        assert_eq!((world.queue(), world.quarantined()), (vec![], String::new()));
        world.assert_tidy();
    }
}

#[test]
fn init_adopts_a_library_of_any_shape() {
    adopt(&[
        ("plain/SKILL.md", "plain"),
        ("loose.md", "loose"),
        ("My Folder/SKILL.md", "unlike"),
        ("ops/deploy/SKILL.md", "deploy"),
        ("ops/deep/deploy/SKILL.md", "ship"),
    ]);
}

#[test]
fn init_adopts_skills_that_lie_in_each_others_folders() {
    adopt(&[("a/SKILL.md", "b"), ("b/SKILL.md", "a"), ("c/SKILL.md", "d"), ("d/SKILL.md", "e")]);
    adopt(&[("git/git/SKILL.md", "git"), ("git/blame/SKILL.md", "blame"), ("git/tag/SKILL.md", "tag")]);
}

#[test]
fn a_skill_keeps_a_folder_named_like_the_one_it_came_from() {
    let world = World::new();
    world.write("skills/git/git/SKILL.md", playbook("git", "Hello."));
    world.write("skills/git/git/git/notes.txt", "Notes.");
    world.approve("git").unwrap();
    assert_eq!(world.registry().verify(None).unwrap().verified, 1);
    world.assert_tidy();
}

#[test]
fn files_beside_the_skills_are_neither_drafts_nor_deletions() {
    let world = World::new();
    let entries = ["README.md", "index.json"];
    entries.iter().for_each(|entry| world.write(&format!("skills/{entry}"), "Hello."));
    world.commit("describe the folder");
    let scope = Scope::of(entries.map(|entry| Spot::new(Area::Skills, entry)));
    assert_eq!(world.registry().reconcile(&scope, &Overdue::All).unwrap().events, []);
    world.assert_tidy();
}

#[test]
fn in_a_folder_of_another_project_drafts_go_to_the_journal() {
    let mut world = World::empty();
    world.git(&["init", "-q"]);
    world.write("main.c", "int main;");
    world.commit("start");
    world.root.push("tools/agent");
    world.init();
    let head = world.git(&["rev-parse", "HEAD"]);
    world.draft("deploy", "One.");
    assert_eq!((world.settle().len(), world.settle().len()), (1, 0));
    assert_eq!(world.git(&["rev-parse", "HEAD"]), head);
    assert!(world.git(&["log", "-p", "refs/soul/journal"]).contains("+One."));

    world.approve("deploy").unwrap();
    world.edit("deploy", "Two.");
    world.settle();
    world.reject("deploy").unwrap();
    world.refine("deploy", "Three.");
    assert_eq!(world.settle(), []);
    assert_eq!(world.live("deploy").unwrap(), "Three.");
    assert!(!world.git(&["log", "-p"]).contains("+Two."));
    assert!(world.git(&["log", "-p", "refs/soul/journal"]).contains("+Two."));
    assert_eq!(world.quarantined(), "");
    world.assert_tidy();
}

#[test]
fn the_config_is_read_as_people_save_it() {
    let world = World::new();
    for (text, drafts) in [
        ("drafts: journal", Some(Drafts::Journal)),
        ("\u{feff}drafts: journal\n", Some(Drafts::Journal)),
        ("# mine\r\nversion: 1\r\ndrafts: journal \r\n", Some(Drafts::Journal)),
        ("---\ndrafts: 'branch'\nunknown: {}\n", Some(Drafts::Branch)),
        ("drafts:\n", None),
        ("", None),
        ("\u{feff}", None),
        ("# only\r\n\r\n# comments", None),
    ] {
        world.write(".soul/config.yaml", text);
        assert_eq!(world.registry().config().unwrap().drafts, drafts, "{text:?}");
    }
    world.write(".soul/config.yaml", "drafts: [");
    assert!(world.registry().config().unwrap_err().message.contains("config.yaml"));
    world.publish("deploy", "Hello.");
    assert_eq!(world.live("deploy").unwrap(), "Hello.");
}

#[test]
fn init_does_not_commit_what_a_linked_config_points_to() {
    let world = World::empty();
    fs::write(world.home_dir.join("private"), "private").unwrap();
    fs::create_dir(world.root.join(".soul")).unwrap();
    std::os::unix::fs::symlink(world.home_dir.join("private"), world.root.join(".soul/config.yaml")).unwrap();
    let refusal = soul::Registry::init(&world.root, &world.home, None, false).err().unwrap();
    assert!(refusal.message.contains(".soul/config.yaml is a symlink"), "{refusal}");
}
