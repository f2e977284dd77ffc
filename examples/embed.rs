//! The part of an agent that deals with skills: it lists the live ones, then loads those that are asked for.
//!
//! `cargo run --example embed -- REGISTRY ID STATE`, then type a skill's name on each line.

use std::{
    env,
    error::Error,
    io::{self, BufRead, Write},
};

use soul::{Catalog, skill::decode};

fn main() -> Result<(), Box<dyn Error>> {
    run(&Vec::from_iter(env::args().skip(1)), io::stdin().lock(), io::stdout())
}

/// `requests` stands for a model's tool calls, and `model` for its context.
pub fn run(
    arguments: &[String],
    requests: impl BufRead,
    mut model: impl Write,
) -> Result<(), Box<dyn Error>> {
    let [registry, id, state] = arguments else { return Err("usage: embed REGISTRY ID STATE".into()) };
    // The id comes from the agent's own settings. Read from the checkout, it would prove nothing.
    let catalog = Catalog::open(registry, id.parse()?, state)?;

    for entry in catalog.entries()?.iter().filter(|entry| entry.is_live()) {
        writeln!(model, "{}: {}", entry.name, entry.description)?;
    }
    for name in requests.lines() {
        // Each call answers from the branch as it is now, so a revoke counts at once.
        match catalog.get(name?.trim()) {
            Ok(skill) => {
                let text = skill.files().main().and_then(|file| decode(&file.bytes));
                writeln!(model, "{}", text.unwrap_or_default())?;
            }
            Err(refusal) => writeln!(model, "refused: {refusal}")?,
        }
    }
    Ok(())
}
