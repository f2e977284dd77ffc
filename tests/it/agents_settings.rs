//! `connect --mcp`, and what it keeps of an agent's settings.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
};

use serde_json::{Value, json};

use crate::{agents::save, run::SOUL, world::World};

#[test]
fn json_keeps_its_order_indent_mode_and_link() {
    let world = World::new();
    let (real, link) = (world.home_dir.join("dotfiles/claude.json"), world.home_dir.join(".claude.json"));
    let start = "\u{feff}{\r\n\t\"z\": 0.123456789012345678901234567890,\r\n\t\"mcpServers\": {\r\n\t\t\"other\": {},\r\n";
    save(&real, &format!("{start}\"soul\": {{\"env\": {{\"A\": \"1\"}}}}}}, \"a\": 2}}"));
    fs::set_permissions(&real, PermissionsExt::from_mode(0o640)).unwrap();
    symlink(&real, &link).unwrap();
    let args = ["connect", "claude", "--scope", "user", "--mcp", "--toolset", "browser"];
    world.soul(&args).ok();

    let text = fs::read_to_string(&real).unwrap();
    assert!(text.starts_with(start) && text.ends_with("\t\"a\": 2\r\n}\r\n"), "{text}");
    let entry = serde_json::from_str::<Value>(&text[3..]).unwrap()["mcpServers"]["soul"].take();
    assert_eq!(entry["args"], json!(["-C", world.root, "mcp", "--toolset", "browser"]));
    assert_eq!(entry["command"], json!(fs::canonicalize(SOUL).unwrap()));
    assert_eq!(entry["env"]["A"], "1");
    assert!(link.is_symlink());
    assert_eq!(fs::metadata(&real).unwrap().permissions().mode() & 0o777, 0o640);
    assert!(world.soul(&args).ok().stdout.contains("already"));
}

#[test]
fn toml_keeps_its_comments() {
    let world = World::new();
    let before = "# Mine.\nmodel = 'o3' # fast\n\n[mcp_servers.other]\ncommand = 'x'\n";
    world.write(".codex/config.toml", before);
    world.soul(&["connect", "codex", "--mcp"]).ok();
    let entry = world.soul(&["connect", "codex", "--mcp", "--print"]).ok().stdout;
    assert!(entry.starts_with("[mcp_servers.soul]\ncommand = "), "{entry}");
    assert_eq!(world.read(".codex/config.toml").unwrap(), format!("{before}\n{entry}"));
}

#[test]
fn a_file_that_would_lose_something_is_left_alone() {
    let world = World::new();
    let lossy = ["{ // mine\n}", r#"{"a": 1, "a": 2}"#, r#"{"mcpServers": []}"#, "[]"];
    for text in lossy {
        world.write(".gemini/settings.json", text);
        let run = world.soul(&["connect", "gemini", "--mcp"]).exits(1);
        assert!(run.stderr.contains("left alone") && run.json()["mcpServers"]["soul"].is_object(), "{run:?}");
        assert_eq!(world.read(".gemini/settings.json").unwrap(), text);
    }
}

#[test]
fn printing_writes_nothing() {
    let world = World::new();
    for agent in soul::export::Agent::ALL {
        assert!(world.soul(&["connect", &agent.to_string(), "--mcp", "--print"]).ok().stdout.contains("-C"));
    }
    assert!(world.soul(&["connect", "goose", "--mcp"]).exits(1).stdout.starts_with("extensions:\n"));
    world.assert_tidy();
}
