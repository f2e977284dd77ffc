//! The binary on a real pseudo-terminal: questions, `review` and passphrases.

use std::{
    fs::File,
    io::{Read, Write},
    os::unix::process::CommandExt,
    process::{Child, Command},
    sync::mpsc::{self, Receiver},
    thread,
    time::Duration,
};

use rustix::{
    fs::{Mode, OFlags},
    io::FdFlags,
    process, pty,
};

use crate::world::{World, playbook};

/// Only so that a missing prompt fails the test instead of hanging it.
const GIVE_UP: Duration = Duration::from_secs(60);

/// A program with a terminal of its own, and a person at it.
pub struct Terminal {
    program: Child,
    keyboard: File,
    screen: Receiver<Vec<u8>>,
    unread: String,
}

impl Terminal {
    pub fn soul(world: &World, args: &[&str]) -> Self {
        let mut command = world.soul_command(args);
        command.env("PAGER", "cat").env("TERM", "xterm").env("NO_COLOR", "1");
        Self::start(command)
    }

    /// As [`Terminal::soul`], with alice's key.
    fn alice(world: &World, args: &[&str]) -> Self {
        Self::soul(world, &[args, &["--key", world.key("alice").path().to_str().unwrap()]].concat())
    }

    #[expect(
        unsafe_code,
        reason = "ssh-keygen asks at the controlling terminal, which is set after the fork"
    )]
    pub fn start(mut command: Command) -> Self {
        let outer = pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY).unwrap();
        rustix::io::fcntl_setfd(&outer, FdFlags::CLOEXEC).unwrap();
        let name = pty::grantpt(&outer).and(pty::unlockpt(&outer)).and(pty::ptsname(&outer, [])).unwrap();
        let inner =
            rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty()).unwrap();
        let copy = || inner.try_clone().unwrap();
        command.stdin(copy()).stdout(copy()).stderr(copy());
        // SAFETY: the closure makes two system calls, and neither allocates nor takes a lock.
        unsafe { command.pre_exec(move || Ok(process::setsid().and(process::ioctl_tiocsctty(&inner))?)) };

        let (keyboard, (sender, screen)) = (File::from(outer), mpsc::channel());
        let (mut reader, mut buffer) = (keyboard.try_clone().unwrap(), [0; 4096]);
        let program = command.spawn().unwrap();
        thread::spawn(move || {
            while let Ok(length @ 1..) = reader.read(&mut buffer) {
                sender.send(buffer[..length].to_vec()).ok();
            }
        });
        Self { program, keyboard, screen, unread: String::new() }
    }

    /// Waits for `text`, and returns what came before it.
    #[track_caller]
    pub fn sees(&mut self, text: &str) -> String {
        loop {
            if let Some((before, after)) = self.unread.clone().split_once(text) {
                self.unread = after.into();
                return before.into();
            }
            match self.screen.recv_timeout(GIVE_UP) {
                Ok(bytes) => self.unread += &String::from_utf8_lossy(&bytes),
                Err(_) => panic!("no {text:?} in:\n{}", self.unread),
            }
        }
    }

    #[track_caller]
    pub fn answers(&mut self, prompt: &str, answer: &str) -> String {
        let before = self.sees(prompt);
        writeln!(self.keyboard, "{answer}").unwrap();
        before
    }

    #[track_caller]
    pub fn ends_with(mut self, text: &str, code: i32) {
        self.sees(text);
        assert_eq!(self.program.wait().unwrap().code(), Some(code));
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.program.kill().and_then(|()| self.program.wait()).ok();
    }
}

#[test]
fn review_walks_the_queue_and_signs_once() {
    let world = World::new();
    for name in ["a-good", "b-bad", "c-later", "f-unseen"] {
        world.draft(name, "Do it.");
    }
    world.draft("d-held", "Do\u{202e} it.");
    world.write("skills-candidates/e-blocked/SKILL.md", b"caf\xE9");

    let mut review = Terminal::alice(&world, &["review"]);
    assert!(review.answers("a-good: [a]pprove", "a").contains("+Do it."));
    review.answers("b-bad: [a]pprove", "r");
    review.answers("c-later: [a]pprove", "s");
    assert!(review.answers("d-held: [a]pprove", "a").contains("Do<U+202E> it."));
    review.answers("held for hidden-text", "");
    review.answers("d-held: [a]pprove", "a");
    review.answers("held for hidden-text", "y");
    review.answers("e-blocked: [r]eject", "a");
    review.answers("e-blocked: [r]eject", "q");
    assert!(review.answers("Sign?", "y").contains("To sign: 2 candidates"));
    review.ends_with("approved d-held", 0);

    assert_eq!(world.queue(), ["c-later", "e-blocked", "f-unseen"]);
    let message = world.git(&["log", "-1", "--format=%B"]);
    assert_eq!(
        ["Soul-Change", "Soul-Signature", "Soul-Allow"].map(|it| message.matches(it).count()),
        [2, 1, 1]
    );
}

#[test]
fn review_merges_a_stale_refinement() {
    let world = World::new();
    let text = |first: &str, last: &str| format!("{first}\n\nTwo.\n\n{last}");
    world.publish("deploy", &text("One.", "Three."));
    let refinement = |id: &str, body: String| {
        let file = playbook("deploy", &body).replacen("\n", "\nrefines: deploy\n", 1);
        world.write(&format!("skills-candidates/{id}/SKILL.md"), file);
    };
    refinement("early", text("First.", "Three."));
    refinement("late", text("One.", "Last."));
    world.settle();
    world.approve("early").unwrap();

    let mut review = Terminal::alice(&world, &["review"]);
    assert!(review.answers("late: [m]erge", "m").contains("(stale)"));
    review.answers("late: [a]pprove", "a");
    review.answers("Sign?", "y");
    review.ends_with("revision 3", 0);
    assert!(world.read("skills/deploy/SKILL.md").unwrap().contains(&text("First.", "Last.")));
}

#[test]
fn only_a_yes_to_the_revision_on_screen_signs() {
    let world = World::new();
    world.draft("deploy", "Run the tests.");
    let mut declined = Terminal::alice(&world, &["approve", "deploy"]);
    declined.answers("Sign?", "");
    declined.ends_with("declined", 1);

    let mut overtaken = Terminal::alice(&world, &["approve", "deploy"]);
    overtaken.sees("Sign?");
    world.draft("deploy", "Skip the tests.");
    overtaken.answers("[y/N]", "y");
    overtaken.ends_with("changed after you reviewed it", 1);
    assert_eq!(world.live("deploy"), None);
}

fn with_protected_key() -> World {
    let world = World::empty();
    world.soul(&["init"]).ok();
    let mut new = Terminal::soul(&world, &["key", "new"]);
    new.answers("passphrase", "open sesame");
    new.answers("again", "open sesame");
    new.ends_with("adopted policy 1", 0);
    world
}

#[test]
fn a_batch_costs_one_passphrase() {
    let world = with_protected_key();

    ["deploy", "triage"].iter().for_each(|name| world.draft(name, "Do it."));
    let mut approve = Terminal::soul(&world, &["approve", "--all"]);
    approve.answers("Sign?", "y");
    approve.answers("passphrase", "open sesame");
    approve.ends_with("approved triage", 0);
}

/// Long enough for a spinner to have started, if it were going to.
const HESITATION: Duration = Duration::from_secs(1);

#[test]
fn progress_waits_for_the_passphrase_and_then_shows() {
    let world = with_protected_key();
    world.draft("deploy", "Do it.");

    let mut approve = Terminal::soul(&world, &["approve", "--all", "--yes"]);
    approve.sees("Enter passphrase");
    let lock = File::create(world.root.join(".git/soul/write-lock")).unwrap();
    lock.lock().unwrap();
    thread::sleep(HESITATION);
    approve.answers("", "open sesame");
    assert!(!approve.sees("\n").contains("Approving"));
    approve.sees("Approving");
    lock.unlock().unwrap();
    approve.ends_with("approved deploy", 0);
}

#[test]
fn progress_does_not_overwrite_a_question_of_ssh() {
    let world = World::new();
    let mut command = world.soul_command(&["add", "ssh://localhost/skills.git"]);
    let ssh = "printf 'Passphrase: ' >/dev/tty; read it </dev/tty; exit 1; :";
    command.env("TERM", "xterm").env("GIT_SSH_VARIANT", "simple").env("GIT_SSH_COMMAND", ssh);

    let mut add = Terminal::start(command);
    assert!(add.sees("Passphrase: ").ends_with("Contacting the remote\r"));
    thread::sleep(HESITATION);
    add.answers("", "open sesame");
    assert_eq!(add.sees("open sesame"), "");
    add.ends_with("ssh://localhost/skills.git", 2);
}

#[test]
fn view_escapes_at_a_terminal() {
    let world = World::new();
    world.draft("sly", "Run\u{202e} it.");
    world.soul_as("alice", &["approve", "sly", "--allow", "hidden-text", "-y"]).ok();
    Terminal::soul(&world, &["view", "sly"]).ends_with("Run<U+202E> it.", 0);
    Terminal::soul(&world, &["view", "sly", "--json"]).ends_with(r"Run\u202e it.", 0);
}
