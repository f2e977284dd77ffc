//! `repository.inspect`, on repositories that real git made.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    time::SystemTime,
};

use serde_json::{Value, json};

use crate::world::{World, token};

const ID: &str = "repository.inspect";

/// A granted repository with one commit of these files.
fn repository(files: &[(&str, &str)]) -> World {
    let world = World::empty();
    world.git(&["init", "-q", "-b", "main"]);
    files.iter().for_each(|(path, text)| world.write(path, text));
    world.commit("First");
    granted(world)
}

fn granted(world: World) -> World {
    world.soul(&["grant", ID, world.root.to_str().unwrap()]).ok();
    world
}

fn inspect(world: &World) -> Value {
    world.call(ID, json!({}))
}

fn rows(list: &Value, fields: &[&str]) -> Vec<String> {
    let row =
        |it: &Value| fields.iter().map(|key| it[key].as_str().unwrap_or("-")).collect::<Vec<_>>().join(" ");
    list.as_array().unwrap().iter().map(row).collect()
}

fn status(result: &Value) -> Vec<String> {
    rows(&result["status"]["entries"], &["path", "staged", "unstaged"])
}

fn withheld(result: &Value) -> Vec<String> {
    rows(&result["diff"]["withheld"], &["path", "reason"])
}

fn diff<'r>(result: &'r Value, side: &str) -> &'r str {
    result["diff"][side].as_str().unwrap()
}

fn times_below(path: &Path) -> Vec<(PathBuf, SystemTime)> {
    let below = fs::read_dir(path).into_iter().flatten().flat_map(|it| times_below(&it.unwrap().path()));
    below.chain([(path.into(), fs::metadata(path).unwrap().modified().unwrap())]).collect()
}

#[test]
fn it_tells_staged_from_unstaged_with_a_diff_that_git_applies() {
    let world = repository(&[
        ("a/both", "1\n"),
        ("gone", "x\n"),
        ("run", ""),
        ("touched", "x\n"),
        ("dos.txt", "x\r\n"),
        (".gitattributes", "*.txt text\n"),
        (".gitignore", "*.log\n"),
    ]);
    world.write("a/both", "2\n");
    world.write("new", "no line end");
    world.git(&["add", "."]);
    for path in ["a/both", "a/loose", "fresh/deep/file", "logs/x.log", "meant"] {
        world.write(path, "3\n");
    }
    world.write("touched", "x\n");
    world.write("dos.txt", "x\r\n");
    world.git(&["add", "-N", "meant"]);
    fs::remove_file(world.root.join("gone")).unwrap();
    fs::set_permissions(world.root.join("run"), fs::Permissions::from_mode(0o755)).unwrap();

    let result = inspect(&world);
    assert_eq!([&result["branch"], &result["head"]], ["main", &world.git(&["rev-parse", "HEAD"])]);
    let tracked =
        ["a/both modified modified", "gone - deleted", "meant - added", "new added -", "run - modified"];
    assert_eq!(status(&result), [&tracked[..], &["a/loose - untracked", "fresh/ - untracked"]].concat());
    assert_eq!([&result["status"]["truncated"], &result["diff"]["truncated"]], [false, false]);
    assert!(world.mcp(&[]).call("repository_inspect", json!({})).to_string().contains("a/both"));

    let copy = world.cloned("copy", &[]);
    for (side, text) in [("staged", "2\n"), ("unstaged", "3\n")] {
        copy.write("patch", diff(&result, side));
        copy.git(&["apply", "patch"]);
        assert_eq!(copy.read("a/both").unwrap(), text);
    }
    ["new", "gone", "meant"].iter().for_each(|path| assert_eq!(copy.read(path), world.read(path)));
}

#[test]
fn nothing_configured_runs_or_shows_and_nothing_is_written() {
    let world = repository(&[("file", "1\n"), ("locked", "1\n"), ("touched", "1\n"), (".gitmodules", "")]);
    world.commit("Merge branch 'main' of git.invalid:team/app");
    world.write(".gitattributes", "file diff=x\nlocked filter=x\n");
    world.write(".gitmodules", "[submodule \"s\"]\nurl = https://git.invalid/s\n");
    [("file", "2\n"), ("locked", "plain\n"), ("touched", "1\n")]
        .iter()
        .for_each(|it| world.write(it.0, it.1));
    let (program, mark) = (world.root.join(".git/hooks/post-index-change"), world.home_dir.join("ran"));
    world.write(".git/hooks/post-index-change", format!("#!/bin/sh\ntouch '{}'\n", mark.display()));
    fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
    world.git(&["remote", "add", "origin", "https://git.invalid/app"]);
    let keys = "core.fsmonitor core.pager diff.external diff.x.textconv diff.x.command filter.x.clean filter.x.smudge";
    keys.split(' ').for_each(|key| drop(world.git(&["config", key, program.to_str().unwrap()])));

    let before = times_below(&world.root);
    let result = inspect(&world);
    assert!(!mark.exists());
    assert_eq!(times_below(&world.root), before);
    assert!(diff(&result, "unstaged").ends_with("-1\n+2\n"));
    assert_eq!(withheld(&result), [".gitmodules remotes", "locked filter"]);
    assert!(!result.to_string().contains("git.invalid"), "{result}");
    world.git(&["status"]);
    assert!(mark.exists(), "git itself does run it");

    world.write(".git/config", "[core]\nrepositoryformatversion = git.invalid\n");
    let failed = world.soul(&["run", ID, "{}"]).exits(1).stderr;
    assert!(failed.contains("cannot be read") && !failed.contains("git.invalid"), "{failed}");
}

#[test]
fn it_refuses_remotes_changes_programs_and_other_folders() {
    let world = repository(&[("inner/file", "")]);
    let other = world.cloned("other", &[]);
    for (rule, input) in [
        ("no-remotes", json!({ "action": "fetch" })),
        ("no-remotes", json!({ "remote": "origin" })),
        ("read-only", json!({ "action": "commit" })),
        ("no-programs", json!({ "args": ["--ext-diff"] })),
        ("granted", json!({ "repository": other.root })),
        ("granted", json!({ "repository": world.root.join("..") })),
        ("granted", json!({ "repository": world.root.join("inner") })),
        ("input", json!({ "repository": 1 })),
    ] {
        assert_eq!(world.refused_by(ID, input.clone()), rule, "{input}");
    }
    world.soul(&["grant", ID, "inner"]).ok();
    assert_eq!(world.refused_by(ID, json!({})), "granted");
    assert_eq!(world.refused_by(ID, json!({ "repository": world.root.join("inner") })), "own-repository");
    assert_eq!(world.call(ID, json!({ "repository": world.root }))["branch"], "main");
}

#[test]
fn no_pointer_in_the_folder_widens_the_grant() {
    let private = repository(&[("file", "private\n")]);
    let (theirs, linked) = (private.root.join(".git"), granted(private.neighbour("linked")));
    private.git(&["worktree", "add", "-q", "-b", "side", linked.root.to_str().unwrap()]);
    linked.write("file", "changed\n");
    let result = inspect(&linked);
    assert_eq!((&result["branch"], status(&result)), (&json!("side"), vec!["file - modified".into()]));

    let refused = |name: &str, arrange: &dyn Fn(&World)| {
        let world = granted(private.neighbour(name));
        arrange(&world);
        assert_eq!(world.refused_by(ID, json!({})), "own-repository", "{name}");
    };
    refused("file", &|it| it.write(".git", format!("gitdir: {}\n", theirs.display())));
    refused("copied", &|it| it.write(".git", linked.read(".git").unwrap()));
    refused("link", &|it| symlink(&theirs, it.root.join(".git")).unwrap());
    refused("swapped", &|it| {
        fs::remove_dir(&it.root).and_then(|()| symlink(&private.root, &it.root)).unwrap()
    });
    refused("alternates", &|it| drop(it.git(&["clone", "-q", "--shared", theirs.to_str().unwrap(), "."])));
    refused("worktree", &|it| {
        it.git(&["init", "-q"]);
        it.git(&["config", "core.worktree", private.root.to_str().unwrap()]);
    });
    refused("commondir", &|it| {
        it.git(&["init", "-q"]);
        it.write(".git/commondir", theirs.to_str().unwrap());
    });
    for (name, path) in [("index", "index"), ("pack", "objects/pack")] {
        refused(name, &|it| {
            it.git(&["init", "-q"]);
            fs::remove_dir(it.root.join(".git/objects/pack")).unwrap();
            symlink(theirs.join(path), it.root.join(".git").join(path)).unwrap();
        });
    }
}

#[test]
fn a_symlink_is_its_target_and_is_never_followed() {
    let world = repository(&[("folder/config", "x\n"), ("file", "x\n")]);
    fs::remove_dir_all(world.root.join("folder")).unwrap();
    fs::remove_file(world.root.join("file")).unwrap();
    symlink(".git", world.root.join("folder")).unwrap();
    symlink(".git/config", world.root.join("file")).unwrap();
    let result = inspect(&world);
    assert_eq!(status(&result), ["file - modified", "folder/config - deleted", "folder - untracked"]);
    assert!(diff(&result, "unstaged").contains("+.git/config") && !result.to_string().contains("[core]"));
}

#[test]
fn no_part_of_a_secret_is_shown() {
    let (token, mut rng) = (token(), fastrand::Rng::with_seed(1));
    let lines: Vec<String> = (0..20).map(|_| (0..64).map(|_| rng.alphanumeric()).collect()).collect();
    let key = format!("-----BEGIN {0}-----\n{1}\n-----END {0}-----\n", "PRIVATE KEY", lines.join("\n"));
    let context = format!("{token}\n1\n");
    let world = repository(&[
        (".env", ""),
        ("context", &context),
        ("cut", ""),
        ("middle", &key),
        ("removed", &token),
    ]);
    world.commit(&format!("{} {token}", "x".repeat(180)));
    world.git(&["switch", "-qc", &token]);
    world.write(".env", "PIN=hunter2\n");
    world.write("context", context.replace("\n1", "\n2"));
    world.write("cut", format!("{} {token}", "x".repeat((24 << 10) - 80)));
    world.write("middle", key.replace(&lines[10], &lines[0]));
    world.write("removed", "");
    world.git(&["add", "removed"]);
    world.write(&token, "");

    let result = inspect(&world);
    assert_eq!(
        withheld(&result),
        [".env secret-name", "context secret", "cut secret", "middle secret", "removed secret"]
    );
    for part in [&token[..8], &lines[9], "hunter2"] {
        assert!(!result.to_string().contains(part), "{result}");
    }
}

#[test]
fn binaries_and_large_files_are_named_and_other_encodings_are_shown() {
    let world = repository(&[("binary", ""), ("large", ""), ("latin", "")]);
    world.write("binary", b"\0\x01");
    world.write("large", "x".repeat((1 << 20) + 1));
    world.git(&["add", "large"]);
    world.write("large", "y".repeat((1 << 20) + 1));
    world.write("latin", b"caf\xe9\n");
    let result = inspect(&world);
    assert_eq!(status(&result)[1], "large modified possibly-modified");
    assert_eq!(withheld(&result), ["binary binary", "large oversize"]);
    assert!(diff(&result, "unstaged").ends_with("+caf\u{fffd}\n"));
}

#[test]
fn each_part_stops_at_its_bound_and_says_so() {
    let world = repository(&[]);
    (0..11).for_each(|n| world.commit(&format!("Step {n}")));
    (0..100).for_each(|n| world.write(&format!("f{n}"), "é\n".repeat(200)));
    assert_eq!(inspect(&world)["status"]["truncated"], false);
    world.write("one-more", "");
    let untracked = inspect(&world);
    world.git(&["add", "."]);
    let staged = inspect(&world);
    for result in [&untracked, &staged] {
        assert_eq!((status(result).len(), &result["status"]["truncated"]), (100, &json!(true)));
    }
    assert!(
        (24_575..=24_576).contains(&diff(&staged, "staged").len()) && staged["diff"]["truncated"] == true
    );
    assert_eq!(
        rows(&staged["history"], &["commit", "subject"]).join("\n"),
        world.git(&["log", "-10", "--format=%H %s"])
    );
}

#[test]
fn unborn_detached_shallow_and_conflicted_repositories_are_told_as_they_are() {
    let world = granted(World::empty());
    world.git(&["init", "-q", "-b", "main"]);
    let unborn = inspect(&world);
    assert_eq!(json!([unborn["branch"], unborn["head"], unborn["history"]]), json!(["main", null, []]));
    world.commit("First");
    world.write("file", "theirs\n");
    world.commit("Theirs");
    let shallow = inspect(&granted(world.cloned("shallow", &["--depth=1"])));
    assert!(shallow["shallow"] == true && rows(&shallow["history"], &["subject"]) == ["Theirs"]);

    world.git(&["switch", "-q", "--detach", "HEAD^"]);
    world.write("file", "ours\n");
    world.commit("Ours");
    let merge = ["-c", "user.name=T", "-c", "user.email=t@example.com", "merge", "main"];
    assert!(!world.command("git").args(merge).output().unwrap().status.success());
    let result = inspect(&world);
    assert_eq!((&result["branch"], status(&result)), (&Value::Null, vec!["file - conflicted".into()]));
    assert!(diff(&result, "unstaged").contains("+<<<<<<< HEAD\n ours\n"));
    world.commit("Merge");
    assert_eq!(rows(&inspect(&world)["history"], &["commit"]).join("\n"), world.git(&["log", "--format=%H"]));
}

#[test]
fn a_submodule_is_not_entered_but_can_be_granted() {
    let (world, library) = (repository(&[]), repository(&[("file", "1\n")]));
    world.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        library.root.to_str().unwrap(),
        "sub",
    ]);
    world.write("sub/file", "2\n");
    let result = inspect(&world);
    assert_eq!(status(&result), [".gitmodules added -", "sub added -"]);
    assert!(diff(&result, "staged").contains("+Subproject commit ") && diff(&result, "unstaged").is_empty());
    world.soul(&["grant", ID, "sub"]).ok();
    assert_eq!(status(&world.call(ID, json!({ "repository": world.root.join("sub") }))), ["file - modified"]);
}

#[test]
fn a_split_or_sparse_index_gives_history_and_a_remedy_that_works() {
    for (set_up, remedy) in [
        ("update-index --split-index", "update-index --no-split-index"),
        ("sparse-checkout set --sparse-index a", "sparse-checkout reapply --no-sparse-index"),
    ] {
        let world = repository(&[("a/file", ""), ("b/file", "")]);
        world.git(&set_up.split(' ').collect::<Vec<_>>());
        let result = inspect(&world);
        assert!(result["status"].is_null() && result["note"].as_str().unwrap().contains(remedy), "{result}");
        assert_eq!(result["history"][0]["subject"], "First");
        world.git(&remedy.split(' ').collect::<Vec<_>>());
        assert_eq!(status(&inspect(&world)), [""; 0]);
    }
}
