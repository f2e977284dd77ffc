//! Listing, reading and discovering real folders.

use std::{
    fs,
    os::unix::{
        fs::{PermissionsExt, symlink},
        net::UnixListener,
    },
    path::Path,
    time::{Duration, SystemTime},
};

use tempfile::TempDir;

use super::*;

/// A folder with a clean skill's text at each of `paths`.
fn folder(paths: &[&str]) -> TempDir {
    let root = TempDir::new().unwrap();
    for path in paths.iter().map(|path| root.path().join(path)) {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, PLAIN).unwrap();
    }
    root
}

fn read(path: &Path) -> Snapshot {
    Listing::of(path).unwrap().read()
}

fn paths(snapshot: &Snapshot) -> Vec<&str> {
    snapshot.files.iter().map(|file| file.path.as_str()).collect()
}

fn problems(snapshot: &Snapshot) -> Vec<&str> {
    snapshot.problems.iter().map(|problem| problem.code.as_str()).collect()
}

#[test]
fn a_folder_is_read_without_its_junk_and_notes() {
    let root = folder(&["SKILL.md", "bin/run", "bin/.run.swp", "node_modules/a/b", NOTES_FILE]);
    fs::set_permissions(root.path().join("bin/run"), fs::Permissions::from_mode(0o700)).unwrap();
    let expected = [File::new("SKILL.md", PLAIN), File { executable: true, ..File::new("bin/run", PLAIN) }];
    assert_eq!(
        read(root.path()),
        Snapshot { files: Files::from_iter(expected), notes: Some(PLAIN.into()), problems: vec![] }
    );
}

#[test]
fn a_loose_file_is_the_same_skill_as_its_folder() {
    let root = folder(&["a.md", "b.md/SKILL.md"]);
    let (file, folder) = (root.path().join("a.md"), root.path().join("b.md"));
    assert_eq!(read(&file), read(&folder));
    assert_eq!([stem(&file), stem(&folder)], ["a", "b.md"]);
}

#[test]
fn junk_and_notes_alone_are_no_skill() {
    let root = folder(&[".DS_Store", "empty/4913", NOTES_FILE]);
    assert!(Listing::of(root.path()).is_none());
    assert!(Listing::of(&root.path().join("absent")).is_none());
}

#[test]
fn symlinks_and_sockets_are_reported_and_never_opened() {
    let root = folder(&["skill/SKILL.md", "private/key"]);
    let at = |path| root.path().join(path);
    symlink(at("private"), at("skill/docs")).unwrap();
    symlink(at("skill"), at("link")).unwrap();
    let _socket = UnixListener::bind(at("private/socket")).unwrap();

    let (skill, link) = (read(&at("skill")), read(&at("link/")));
    assert_eq!((paths(&skill), problems(&skill)), (vec!["SKILL.md"], vec!["symlink"]));
    assert_eq!((paths(&link), problems(&link)), (vec![], vec!["symlink"]));
    assert_eq!(problems(&read(&at("private"))), ["unreadable"]);
}

#[test]
fn changes_after_the_listing_cannot_redirect_or_unbound_the_read() {
    let root = folder(&["skill/SKILL.md", "skill/Docs/key", "private/key"]);
    let at = |path| root.path().join(path);
    let listing = Listing::of(&at("skill")).unwrap();
    fs::remove_dir_all(at("skill/Docs")).unwrap();
    symlink(at("private"), at("skill/Docs")).unwrap();
    fs::File::create(at("skill/SKILL.md")).unwrap().set_len(1 << 32).unwrap();

    let snapshot = listing.read();
    assert_eq!((paths(&snapshot), problems(&snapshot)), (vec![], vec!["unreadable", "limit"]));
}

#[test]
fn a_skill_over_a_limit_is_not_read() {
    let huge = folder(&["SKILL.md"]);
    fs::create_dir(huge.path().join("data")).unwrap();
    fs::File::create(huge.path().join("data/big")).unwrap().set_len(limits::BYTES).unwrap();
    let deep = folder(&["SKILL.md", &["d"; limits::DEPTH + 1].join("/")]);
    for root in [huge, deep] {
        let snapshot = read(root.path());
        assert_eq!((paths(&snapshot), problems(&snapshot)), (vec!["SKILL.md"], vec!["limit"]));
    }

    let many = folder(&["SKILL.md", NOTES_FILE]);
    let add = |number: usize| fs::write(many.path().join(number.to_string() + ".txt"), "").unwrap();
    (1..limits::FILES).for_each(add);
    assert_eq!(read(many.path()).files.len(), limits::FILES);
    add(0);
    assert_eq!(problems(&read(many.path())), ["limit"]);
}

#[test]
fn the_stamp_follows_content_and_ignores_junk() {
    let root = folder(&["SKILL.md"]);
    let stamp_after = |name| {
        fs::write(root.path().join(name), "").unwrap();
        Listing::of(root.path()).unwrap().stamp()
    };
    let first = stamp_after("a~");
    assert_eq!(stamp_after("b~"), first);
    let second = stamp_after(NOTES_FILE);
    assert_ne!(second, first);
    assert_ne!(stamp_after("SKILL.md"), second);
}

#[test]
fn a_time_in_the_future_does_not_keep_a_skill_unsettled() {
    let root = folder(&["SKILL.md"]);
    let hour = Duration::from_secs(3_600);
    fs::File::open(root.path().join("SKILL.md")).unwrap().set_modified(SystemTime::now() + 2 * hour).unwrap();
    assert!(Listing::of(root.path()).unwrap().changed_at().elapsed().unwrap() < hour);
}

#[test]
fn discovery_finds_skills_at_any_depth_and_nothing_else() {
    let skills =
        [".claude/skills/a/SKILL.md", "b/skill.md", "b/inner/skill.rhai", "top.md", "x/skills/changelog.md"];
    let others = [
        "README.md",
        "CHANGELOG.md",
        "CLAUDE.md",
        "docs/a.md",
        "b/a.md",
        "b/skills/a.md",
        "node_modules/a/SKILL.md",
    ];
    let root = folder(&[&skills[..], &others].concat());
    let at = |path| root.path().join(path);
    symlink(at("b"), at("link")).unwrap();
    symlink(root.path(), at("loop")).unwrap();

    let expected = [".claude/skills/a", "b", "link", "top.md", "x/skills/changelog.md"];
    assert_eq!(discover(root.path()).unwrap(), expected.map(at));
    assert_eq!(discover(&at("b/skill.md")).unwrap(), [at("b")]);
    assert_eq!(discover(&at("docs/a.md")).unwrap(), [at("docs/a.md")]);
    assert_eq!(discover(&at("README.md")).unwrap_err().code, crate::Code::Usage);
    assert_eq!(discover(&at("absent")).unwrap_err().code, crate::Code::Io);
}
