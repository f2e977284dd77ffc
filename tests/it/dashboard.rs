//! Who the dashboard lets in, and how it keeps up. Its pages are tested in a browser, in `tests/browser`.

use std::io::BufRead;

use crate::{
    ui_client::Browser,
    world::{World, text_below},
};

const PAGE: &str = "/write";

fn dashboard(world: &World) -> Browser {
    Browser::start(&mut world.soul_command(&["ui", "--json"]))
}

#[test]
fn the_link_works_once_and_everything_needs_its_cookie() {
    let world = World::new();
    let browser = dashboard(&world);
    let (name, secret) = browser.cookie.split_once('=').unwrap();

    assert_eq!(browser.get(PAGE).status, 200);
    for cookie in ["", name, &format!("{name}={}", "0".repeat(secret.len()))] {
        for path in ["/", PAGE, "/changes", "/assets/app.js", "/nothing", &browser.invitation] {
            assert_eq!(browser.request("GET", path, &[("Cookie", cookie)], "").status, 401, "{path}");
        }
    }
    assert!(!browser.invitation.contains(secret) && !text_below(&world.home_dir).contains(secret));
}

#[test]
fn other_sites_are_refused_even_with_the_cookie() {
    let world = World::new();
    let browser = dashboard(&world);
    let port = browser.address.rsplit(':').next().unwrap();
    let (rebound, rebound_origin) = (format!("evil.example:{port}"), format!("http://evil.example:{port}"));

    for (method, headers) in [
        ("GET", &[("Host", &*rebound), ("Origin", &rebound_origin)][..]),
        ("GET", &[("Origin", ""), ("Sec-Fetch-Site", "same-site"), ("Sec-Fetch-Dest", "iframe")]),
        ("POST", &[("Origin", "https://evil.example")]),
        ("POST", &[("Origin", "http://127.0.0.1:1")]),
        ("POST", &[("Origin", "null")]),
        ("POST", &[("Origin", "")]),
    ] {
        assert_eq!(browser.request(method, PAGE, headers, "").status, 403, "{headers:?}");
    }
    let page = browser.get(PAGE);
    assert!(page.header("content-security-policy").unwrap().starts_with("default-src 'none'"));
}

#[test]
fn an_open_page_hears_of_a_save_and_of_another_process_approving() {
    let world = World::new();
    let browser = dashboard(&world);
    let mut changes = browser.open("GET", "/changes", &[], "").lines().map(Result::unwrap);
    let mut await_count = |count: &str| {
        let shown = format!(r#"id="waiting">{count}</span>"#);
        let mut versions = changes.by_ref().filter(|line| line.starts_with("data:")).take(100);
        assert!(versions.any(|_| browser.get(PAGE).body.contains(&shown)), "no count of {count:?}");
    };

    await_count("");
    world.draft("deploy", "Run the tests.");
    await_count("1");
    world.soul_as("alice", &["approve", "deploy", "--yes"]).ok();
    await_count("");
}

#[test]
fn up_watches_and_serves() {
    let world = World::new();
    let mut browser = Browser::start(&mut world.soul_command(&["up", "--json"]));

    world.draft("deploy", "Run the tests.");
    assert_eq!(browser.server.receive()["event"], "draft");
    assert_eq!(browser.get(PAGE).status, 200);
    assert_eq!(world.soul(&["status", "--json"]).json()["watcher"]["pid"], browser.server.pid());
}

#[test]
fn a_port_in_use_is_named() {
    let world = World::new();
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();

    assert!(world.soul(&["ui", "--port", &port]).exits(2).stderr.contains(&format!("port {port}")));
}

#[test]
fn a_form_past_the_limit_is_refused_with_the_limit() {
    let world = World::new();
    let refusal = dashboard(&world).request("POST", "/write/save", &[], &"a".repeat((12 << 20) + 1));
    assert_eq!((refusal.status, refusal.body.contains("over 12 MiB")), (413, true));
}
