//! Made-up transcripts, and seeded histories with procedures planted among noise. The benchmark uses them too.

use std::{fs, path::Path};

use fastrand::Rng;
use serde_json::{Value, json};
use soul::distill::Procedure;

/// One conversation in Claude Code's format or in Codex's.
#[derive(Clone)]
pub struct Transcript {
    session: String,
    is_codex: bool,
    day: usize,
    pub text: String,
}

impl Transcript {
    pub fn new(number: usize, is_codex: bool) -> Self {
        let mut it = Self {
            session: format!("session-{number}"),
            is_codex,
            day: number % 28 + 1,
            text: String::new(),
        };
        if is_codex {
            it.line(json!({ "type": "session_meta", "payload": { "id": it.session } }));
        }
        it
    }

    /// The same calls again under a new session, as resuming writes them.
    pub fn resumed(&self) -> Self {
        let session = format!("{}-resumed", self.session);
        let text = self.text.replace(&format!("\"{}\"", self.session), &format!("\"{session}\""));
        Self { session, text, ..self.clone() }
    }

    pub fn run(&mut self, command: &str, succeeds: bool, output: &str) {
        let (id, code) = (format!("call-{}-{}", self.session, self.text.len()), i32::from(!succeeds));
        if !self.is_codex {
            self.block(
                json!({ "type": "tool_use", "id": id, "name": "Bash", "input": { "command": command } }),
            );
            return self.block(
                json!({ "type": "tool_result", "tool_use_id": id, "content": output, "is_error": !succeeds }),
            );
        }
        let (name, arguments, output) = if self.day.is_multiple_of(2) {
            let output = json!({ "output": output, "metadata": { "exit_code": code } });
            ("shell", json!({ "command": ["zsh", "-lc", command] }), output.to_string())
        } else {
            let output = format!("Wall time: 1 seconds\nProcess exited with code {code}\nOutput:\n{output}");
            ("exec_command", json!({ "cmd": command }), output)
        };
        self.item(json!({ "type": "function_call", "name": name, "call_id": id, "arguments": arguments.to_string() }));
        self.item(json!({ "type": "function_call_output", "call_id": id, "output": output }));
    }

    fn edit(&mut self) {
        let id = format!("edit-{}-{}", self.session, self.text.len());
        if self.is_codex {
            return self
                .item(json!({ "type": "custom_tool_call", "call_id": id, "input": "*** Begin Patch" }));
        }
        self.block(
            json!({ "type": "tool_use", "id": id, "name": "Edit", "input": { "file_path": "/home/ann/a" } }),
        );
        self.block(json!({ "type": "tool_result", "tool_use_id": id, "content": [{ "type": "text", "text": "ok" }] }));
    }

    fn block(&mut self, block: Value) {
        self.line(json!({ "sessionId": self.session, "message": { "content": [block] } }));
    }

    pub fn item(&mut self, payload: Value) {
        self.line(json!({ "type": "response_item", "payload": payload }));
    }

    fn line(&mut self, mut line: Value) {
        line["timestamp"] = format!("2026-03-{:02}T10:00:00.000Z", self.day).into();
        self.text += &format!("{line}\n");
    }

    pub fn save(&self, folder: &Path) {
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join(format!("{}.jsonl", self.session)), &self.text).unwrap();
    }
}

#[rustfmt::skip]
const PROGRAMS: &[&str] = &[
    "git", "cargo", "make", "npm run", "docker", "kubectl", "terraform", "helm", "go", "just", "poetry",
    "rake", "flyctl", "gradle", "dotnet", "mix", "alembic", "pnpm", "bazel", "dbt",
];
const VERBS: &[&str] = &[
    "build", "test", "push", "apply", "install", "lint", "fmt", "migrate", "clean", "publish", "sync",
    "check", "init", "update", "deploy", "seed", "pack", "bench", "prune", "verify", "sign", "tidy", "start",
    "stop", "fetch",
];
const READS: &[&str] =
    &["ls -la", "git status", "rg -n 'fn main' src | head", "cat README.md", "git diff --stat"];
const PROCEDURES: usize = 12;

/// Writes histories in which some sequences of actions are procedures, and all else is noise.
struct Author {
    random: Rng,
    /// Every action, commonest first.
    actions: Vec<String>,
    /// Running totals of Zipf's weights, which end at the chance of a command that is never seen again.
    weights: Vec<f64>,
    output: String,
}

impl Author {
    fn noise(&mut self) -> String {
        let point = self.random.f64() * self.weights[self.weights.len() - 1] * 1.05;
        let known = self.actions.get(self.weights.partition_point(|&total| total < point)).cloned();
        known.unwrap_or_else(|| format!("./once-{}.sh", self.random.u32(..10_000_000)))
    }

    /// A quarter of the steps are drawn as noise is, so they are mostly common commands.
    fn sequence(&mut self, length: usize) -> Vec<String> {
        let mut steps = Vec::new();
        while steps.len() < length {
            let any = self.actions[self.random.usize(..self.actions.len())].clone();
            let step = if self.chance(0.25) { self.noise() } else { any };
            if self.actions.contains(&step) && !steps.contains(&step) {
                steps.push(step);
            }
        }
        steps
    }

    fn chance(&mut self, chance: f64) -> bool {
        self.random.f64() < chance
    }

    fn call(&mut self, transcript: &mut Transcript, actions: &[String], succeeds: bool) {
        let mut dress = |action: &String| match self.random.u8(..4) {
            0 => format!("{action} part-{}", self.random.u8(..)),
            1 => format!("{action} --quiet 2>&1 | tail -5"),
            _ => action.clone(),
        };
        let chain = actions.iter().map(&mut dress).collect::<Vec<_>>().join(" && ");
        let command = if self.chance(0.3) { format!("cd /home/ann/app && {chain}") } else { chain };
        transcript.run(&command, succeeds, &self.output[..self.random.usize(..self.output.len())]);
        while self.chance(0.5) {
            match READS.get(self.random.usize(..READS.len() + 2)) {
                Some(read) => transcript.run(read, true, &self.output),
                None => transcript.edit(),
            }
        }
    }

    fn wander(&mut self, transcript: &mut Transcript, calls: usize) {
        for _ in 0..calls {
            let (action, succeeds) = (self.noise(), self.chance(0.85));
            self.call(transcript, &[action], succeeds);
        }
    }

    /// Goes through `steps` in chains, with failed attempts and other commands between them.
    fn perform(&mut self, transcript: &mut Transcript, mut steps: &[String]) {
        while !steps.is_empty() {
            let length = if self.chance(0.3) { steps.len().min(self.random.usize(2..4)) } else { 1 };
            if self.chance(0.15) {
                self.call(transcript, &steps[..length], false);
            }
            self.call(transcript, &steps[..length], true);
            steps = &steps[length..];
            if self.chance(0.15) {
                let calls = self.random.usize(1..3);
                self.wander(transcript, calls);
            }
        }
    }
}

/// Writes a history into `folder`, and returns the actions of its procedures. The seed picks those too.
pub fn plant(folder: &Path, seed: u64, conversations: usize, output_bytes: usize) -> Vec<Vec<String>> {
    let mut random = Rng::with_seed(seed);
    let mut actions: Vec<_> =
        PROGRAMS.iter().flat_map(|it| VERBS.iter().map(move |verb| format!("{it} {verb}"))).collect();
    random.shuffle(&mut actions);
    let add = |total: &mut f64, rank: usize| {
        *total += 1.0 / rank as f64;
        Some(*total)
    };
    let weights = (1..=actions.len()).scan(0.0, add).collect();
    let mut author = Author { random, actions, weights, output: "x".repeat(output_bytes) };

    // For each conversation, what is done in it, and whether the last step of that succeeds.
    let mut tasks = vec![Vec::new(); conversations];
    let mut assign = |length: usize, times: usize, succeeds: bool| {
        let steps = author.sequence(length);
        for at in author.random.choose_multiple(0..conversations, times) {
            tasks[at].push((steps.clone(), succeeds));
        }
        steps
    };
    let often = |index: usize| 3 + index * (conversations / 100).max(1) * 2 / 3;
    let planted =
        (0..PROCEDURES).map(|index| assign(3 + (index + seed as usize) % 5, often(index), true)).collect();
    // Decoys: done in two conversations only, never finished, and a habit of just two steps.
    for _ in 0..4 {
        assign(4, 2, true);
        assign(3, 5, false);
        assign(2, conversations / 8, true);
    }
    for (number, tasks) in tasks.into_iter().enumerate() {
        let mut transcript = Transcript::new(number, author.chance(0.4));
        for (steps, succeeds) in tasks {
            let calls = author.random.usize(..12);
            author.wander(&mut transcript, calls);
            author.perform(&mut transcript, &steps[..steps.len() - usize::from(!succeeds)]);
            if !succeeds {
                author.call(&mut transcript, &steps[steps.len() - 1..], false);
            }
        }
        let calls = author.random.usize(3..25);
        author.wander(&mut transcript, calls);
        transcript.save(folder);
        if author.chance(0.2) {
            let mut resumed = transcript.resumed();
            author.wander(&mut resumed, 5);
            resumed.save(folder);
        }
    }
    planted
}

/// Totals over histories. A procedure is right only if it has exactly the planted steps, in their order.
#[derive(Debug, Default)]
pub struct Score {
    planted: usize,
    found: usize,
    right: usize,
}

impl Score {
    pub fn add(&mut self, planted: &[Vec<String>], found: &[Procedure]) {
        self.planted += planted.len();
        self.found += found.len();
        self.right += found.iter().filter(|it| planted.contains(&it.actions)).count();
    }

    pub fn recall(&self) -> f64 {
        self.right as f64 / self.planted as f64
    }

    pub fn precision(&self) -> f64 {
        self.right as f64 / self.found as f64
    }
}
