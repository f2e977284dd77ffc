//! Connecting agents' folders, and keeping them equal to the live set.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
};

use soul::{
    Code,
    export::{self, Look, Target},
    skill::Provenance,
};

use crate::{
    export_harness::{Folder, GUIDE, set, steps, write},
    world::{World, playbook, token},
};

const NOTHING: [&str; 0] = [];

#[test]
fn a_target_follows_the_live_set_with_exact_bytes_and_modes() {
    let world = World::new();
    let program = world.root.join("skills-candidates/deploy/bin/run");
    write(&program, b"\x7fELF\0\0\0\0\x01\xff\r\n");
    fs::set_permissions(program, fs::Permissions::from_mode(0o700)).unwrap();
    world.publish("deploy", "One.");
    world.draft("pending", "Unsigned.");
    let folder = Folder::new(&world);

    assert_eq!(folder.connect(Target::default()), ["installed deploy"]);
    assert_eq!(folder.entries(), ["deploy"]);
    assert!(folder.body(GUIDE).is_some());
    assert_eq!(fs::read(folder.path.join("deploy/bin/run")).unwrap(), b"\x7fELF\0\0\0\0\x01\xff\r\n");
    let mode = |path| fs::metadata(folder.path.join(path)).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode("deploy/bin/run"), mode("deploy/SKILL.md")), (0o755, 0o644));
    assert_eq!(folder.sync(), NOTHING);

    world.refine("deploy", "Two.");
    assert_eq!(folder.check(), ["updated deploy"]);
    assert_eq!(folder.body("deploy").unwrap(), "One.");
    assert_eq!(folder.sync(), ["updated deploy"]);
    assert_eq!(folder.body("deploy").unwrap(), "Two.");

    fs::remove_dir_all(&folder.path).unwrap();
    assert_eq!(folder.sync(), ["restored deploy"]);
    world.registry().disable(&["deploy".into()], "").unwrap();
    assert_eq!(steps(&folder.pass(&Look::Entries(set(&["deploy"])), &[])), ["removed deploy"]);
    assert_eq!(folder.entries(), NOTHING);
    assert_eq!(world.queue(), ["pending"]);
    assert_eq!(fs::read_dir(folder.path.parent().unwrap()).unwrap().count(), 1, "no staging folder is left");
}

#[test]
fn installed_packages_survive_a_swap() {
    let world = World::new();
    world.write("skills-candidates/deploy/tools/a.js", "a");
    world.publish("deploy", "One.");
    let folder = Folder::connected(&world);
    let packages = ["deploy/.venv/bin/python", "deploy/tools/node_modules/left-pad/index.js"];
    packages.iter().for_each(|path| folder.write(path, "installed"));
    assert_eq!(folder.sync(), NOTHING);

    fs::remove_dir_all(world.root.join("skills/deploy/tools")).unwrap();
    world.refine("deploy", "Two.");
    assert_eq!(folder.sync(), ["updated deploy"]);
    folder.save("deploy", "Three.");
    assert_eq!(folder.sync(), ["captured deploy deploy-refinement"]);

    assert_eq!(packages.map(|path| fs::read_to_string(folder.path.join(path)).unwrap()), ["installed"; 2]);
    assert_eq!(folder.sync(), NOTHING);
}

#[test]
fn options_choose_the_skills_and_connecting_again_replaces_them() {
    let world = World::new();
    world.publish("deploy", "One.");
    world.write(
        "skills-candidates/surf/SKILL.md",
        "---\ndescription: Surfs.\nrequires_toolsets: browser\n---\nGo.\n",
    );
    world.approve("surf").unwrap();
    let folder = Folder::new(&world);
    folder.save("mine", "Mine.");
    folder.save(".system", "Theirs.");
    folder.write("README.md", "About.");

    folder.connect(Target { agents: set(&["claude"]), ignore: set(&["mine"]), ..Target::default() });
    assert_eq!(folder.entries(), [".system", "README.md", "deploy", "mine"]);
    assert_eq!(world.queue(), NOTHING);

    let skills = ["surf", "research"].map(|name| name.parse().unwrap()).into();
    assert_eq!(
        folder.connect(Target {
            agents: set(&["amp"]),
            skills,
            toolsets: set(&["browser"]),
            ..Target::default()
        }),
        ["removed deploy", "waiting mine mine", "installed research", "installed surf"]
    );
    assert_eq!(folder.target().agents, set(&["amp", "claude"]));
}

#[test]
fn skills_that_were_there_keep_working_until_somebody_decides() {
    let world = World::new();
    world.publish("same", "Signed.");
    world.publish("deploy", "Signed.");
    let folder = Folder::new(&world);
    [("good", "Good."), ("bad", "Bad."), ("same", "Signed."), ("deploy", "Older.")]
        .iter()
        .for_each(|(name, body)| folder.save(name, body));
    folder.save("leaky", &token());

    let waiting =
        ["waiting bad bad", "waiting deploy deploy-refinement", "waiting good good", "waiting leaky leaky"];
    assert_eq!(folder.connect(Target::default()), waiting);
    assert_eq!(folder.sync(), waiting);
    assert!(export::check(&world.registry(), &folder.target()).unwrap().in_sync());
    assert_eq!(world.registry().candidate("good").unwrap().provenance, Provenance::Ported);

    world.git(&["switch", "-q", "--detach", "HEAD~"]);
    assert_eq!(folder.sync(), waiting, "a checkout decides nothing");
    world.git(&["switch", "-q", "-"]);

    folder.save("good", "Better.");
    assert_eq!(folder.sync(), waiting);
    world.approve("good").unwrap();
    ["bad", "deploy-refinement", "leaky"].iter().for_each(|id| drop(world.reject(id).unwrap()));
    assert_eq!(
        steps(&folder.pass(&Look::Entries(set(&[])), &[])),
        ["removed bad", "updated deploy", "removed leaky"]
    );
    assert_eq!(folder.entries(), ["deploy", "good", "same"]);
    assert_eq!([folder.body("deploy").unwrap(), folder.body("good").unwrap()], ["Signed.", "Better."]);
    assert_eq!(world.queue(), NOTHING);
    assert!(!world.git(&["log", "-p", "--all"]).contains(&token()));
}

#[test]
fn an_installers_link_is_imported_by_content_and_never_written_through() {
    let world = World::new();
    let store = world.home_dir.join("store/linked");
    write(&store.join("SKILL.md"), playbook("linked", "Theirs."));
    let folders = [Folder::new(&world), Folder::at(&world, world.home_dir.join(".cline/skills"))];
    for folder in &folders {
        fs::create_dir_all(&folder.path).unwrap();
        symlink("../../store/linked", folder.path.join("linked")).unwrap();
        assert_eq!(folder.connect(Target::default()), ["waiting linked linked"]);
    }

    world.draft("linked", "Ours.");
    world.approve("linked").unwrap();
    for folder in &folders {
        assert_eq!(folder.sync(), ["updated linked"]);
        assert!(!folder.path.join("linked").is_symlink());
        assert_eq!(folder.body("linked").unwrap(), "Ours.");
    }
    assert_eq!(fs::read_to_string(store.join("SKILL.md")).unwrap(), playbook("linked", "Theirs."));
}

#[test]
fn a_skill_that_cannot_be_queued_fails_alone_and_stays() {
    let world = World::new();
    world.publish("deploy", "One.");
    let folder = Folder::new(&world);
    folder.save("odd", "Odd.");
    symlink("SKILL.md", folder.path.join("odd/alias")).unwrap();

    assert_eq!(folder.connect(Target::default()), ["installed deploy", "failed odd"]);
    fs::remove_file(folder.path.join("odd/alias")).unwrap();
    assert_eq!(folder.sync(), ["waiting odd odd"]);
}

#[test]
fn overlapping_folders_are_refused() {
    let world = World::new();
    let mut other = world.neighbour("other");
    other.home = world.home.clone();
    other.init();
    let folder = Folder::connected(&world);
    symlink(world.root.join("skills"), world.home_dir.join("alias")).unwrap();
    let connect = |world: &World, path: &Path| {
        export::connect(&world.registry(), Target { path: path.into(), ..Target::default() })
            .map_err(|it| it.code)
    };

    for path in
        ["", "..", "skills", "skills-candidates/x", ".git/x", "new/../.soul", "../alias", "../.claude"]
    {
        assert_eq!(connect(&world, &world.root.join(path)).unwrap_err(), Code::Exists, "{path}");
    }
    assert_eq!(connect(&world, &folder.path.join("below")).unwrap_err(), Code::Exists);
    assert_eq!(connect(&world, &other.root.join("skills")).unwrap_err(), Code::Exists);
    assert_eq!(connect(&other, &folder.path).unwrap_err(), Code::Exists);
    world.assert_tidy();

    symlink(&folder.path, world.home_dir.join("dotfiles")).unwrap();
    assert_eq!(connect(&world, &world.home_dir.join("dotfiles")).unwrap().path, folder.path);
    assert!(connect(&world, &world.root.join(".claude/skills")).unwrap().guarded);
}

#[test]
fn a_tracked_target_is_synced_but_not_guarded_and_gets_no_personal_skills() {
    let (world, personal) = with_user_tier();
    world.publish("deploy", "One.");
    personal.publish("diary", "Private.");
    let folder = Folder::at(&world, world.root.join(".claude/skills"));
    assert_eq!(folder.connect(Target::default()), ["installed deploy", "installed diary"]);

    world.git(&["add", ".claude/skills/deploy"]);
    assert_eq!(folder.sync(), ["removed diary"]);
    world.commit("share the skills");
    folder.save("deploy", "Edited.");
    folder.save("fresh", "New.");
    world.refine("deploy", "Two.");
    assert!(!folder.pass(&Look::All, &[]).guarded);
    assert_eq!(folder.sync(), ["drifted deploy", "drifted fresh"]);
    assert_eq!((folder.body("deploy").unwrap(), world.queue().len()), ("Edited.".into(), 0));

    world.commit("keep the edit");
    assert_eq!(folder.sync(), ["updated deploy", "drifted fresh"]);
}

#[test]
fn disconnecting_leaves_working_copies_and_ends_the_syncing() {
    let world = World::new();
    world.publish("deploy", "One.");
    let folder = Folder::connected(&world);

    let target = export::disconnect(&world.home, &folder.path).unwrap();
    world.refine("deploy", "Two.");
    let refused = export::sync(&world.registry(), &target, &Look::All, &set(&[])).unwrap_err();
    assert_eq!((refused.code, folder.body("deploy").unwrap()), (Code::NotFound, "One.".into()));
    assert_eq!(export::targets(&world.registry()).unwrap(), []);
}

/// A project registry, and the same user's own.
pub fn with_user_tier() -> (World, World) {
    let world = World::new();
    let mut personal = world.neighbour("personal");
    personal.home = world.home.clone();
    personal.init();
    world.home.update_settings(|settings| Ok(settings.registry.replace(personal.root.clone()))).unwrap();
    (world, personal)
}
