//! `soul ui`: the dashboard.

use std::{io, thread, time::Duration};

use serde_json::json;
use soul::{Registry, Result, ui::Dashboard};

use super::{Context, terminal};

/// Review, write and run skills in a browser
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  soul ui\n  soul ui --port 7777")]
pub struct Ui {
    /// The loopback port of the dashboard [default: a free one]
    #[arg(long)]
    port: Option<u16>,
}

impl Ui {
    pub fn run(self, cx: &Context) -> Result<()> {
        self.start(cx, &cx.registry()?)?;
        loop {
            thread::park();
        }
    }

    /// Serves the dashboard for as long as the process lives, and prints its link.
    pub fn start(&self, cx: &Context, registry: &Registry) -> Result<()> {
        let start = || Dashboard::start(registry, cx.named_key(), self.port.unwrap_or_default());
        let dashboard = terminal::working("Starting the dashboard", start)?;
        invite(cx, &dashboard)?;
        if terminal::is_interactive() {
            cx.advise("the link works once; press Enter for another");
            let cx = cx.clone();
            thread::spawn(move || while enter_is_pressed() && invite(&cx, &dashboard).is_ok() {});
        }
        Ok(())
    }
}

fn invite(cx: &Context, dashboard: &Dashboard) -> Result<()> {
    let url = dashboard.invite()?;
    cx.output(&json!({ "event": "dashboard", "skill": null, "url": url }), |page| {
        page.say(format_args!("the dashboard is at {url}"));
    })
}

/// Waits for a line. False at the end of input.
fn enter_is_pressed() -> bool {
    // A job in the background would be stopped for reading its terminal. This makes the read fail instead.
    // SAFETY: ignoring a signal installs no handler.
    #[expect(unsafe_code, reason = "no safe call sets a signal's disposition")]
    unsafe {
        libc::signal(libc::SIGTTIN, libc::SIG_IGN)
    };
    loop {
        match io::stdin().read_line(&mut String::new()) {
            Ok(read) => return read > 0,
            Err(_) => thread::sleep(Duration::from_secs(1)),
        }
    }
}
