//! `soul hook`: what an agent runs after a tool call. Nothing here may fail the agent, or hold it up.

use std::{io, path::Path, sync::mpsc, thread, time::Duration};

use serde_json::Value;
use soul::{Code, Error, Home, Result, distill, outcomes};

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
        let (home, start, (sender, answer)) = (cx.home.clone(), cx.named_dir()?, mpsc::channel());
        // Leaving it half way is as safe as a crash: the next command finishes or drops the write.
        thread::spawn(move || sender.send(act(&home, start.as_deref())));
        let answer = answer.recv_timeout(DEADLINE).map_err(|why| Error::new(Code::Busy, why.to_string()))?;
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
