//! `soul hook`: what an agent runs after a tool call. Nothing here may fail the agent, or hold it up.

use std::{io, panic, path::Path, process, thread, time::Duration};

use serde_json::Value;
use soul::{Home, Result, distill, outcomes};

use super::{Context, terminal};

/// How long the agent is kept waiting at most, whether for a lock or for the end of its own payload.
const DEADLINE: Duration = Duration::from_secs(3);

/// Record skill uses and steps from an agent's hook payload on stdin; always exits 0
#[derive(clap::Args)]
#[command(after_help = "`soul connect AGENT --hooks` installs it. With -v it says why it gave up.

Example:
  soul hook -v < payload.json")]
pub struct Hook {}

impl Hook {
    pub fn run(self, cx: &Context) -> Result<()> {
        thread::spawn(|| {
            thread::sleep(DEADLINE);
            tracing::warn!("it gave up after {DEADLINE:?}");
            // Leaving half way is as safe as a crash: the next command finishes or drops the write.
            process::exit(0)
        });
        // Not even a panic may fail the agent.
        let start = cx.named_dir()?;
        let answer = panic::catch_unwind(|| act(&cx.home, start.as_deref())).unwrap_or(Ok(None));
        answer?.map_or(Ok(()), |reply| terminal::print_json(&reply))
    }
}

fn act(home: &Home, start: Option<&Path>) -> Result<Option<Value>> {
    let payload = outcomes::read_payload(io::stdin())?;
    if let Err(error) = distill::record(home, &payload) {
        tracing::debug!("the steps were not recorded: {error}");
    }
    outcomes::hook(home, start, &payload[..])
}
