//! Showing that long work goes on. Quick work, and work with no terminal, shows nothing.

use std::{
    io::{self, IsTerminal},
    sync::mpsc::{self, RecvTimeoutError},
    thread,
    time::Duration,
};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const DELAY: Duration = Duration::from_millis(300);
const TICK: Duration = Duration::from_millis(80);

/// Runs `work` behind a spinner. It must not sign: the spinner would overwrite a passphrase prompt.
pub fn working<T>(label: &'static str, work: impl FnOnce() -> T) -> T {
    working_through(label, |_| work())
}

/// As [`working`], for work that reports how many of how many are done.
pub fn working_through<T>(label: &'static str, work: impl FnOnce(&(dyn Fn(usize, usize) + Sync)) -> T) -> T {
    drawing(label, |bar| {
        work(&|done, total| {
            bar.set_length(total as u64);
            bar.set_position(done as u64);
        })
    })
}

/// As [`working`], for work that says in Soul's own words what it is at.
pub fn working_in_stages<T>(work: impl FnOnce(&dyn Fn(String)) -> T) -> T {
    drawing("", |bar| work(&|stage| bar.set_message(stage)))
}

fn drawing<T>(label: &'static str, work: impl FnOnce(&ProgressBar) -> T) -> T {
    let bar = &ProgressBar::hidden().with_message(label);
    if !io::stderr().is_terminal() {
        return work(bar);
    }
    thread::scope(|scope| {
        // Dropping the sender, also in a panic, ends the drawing.
        let (_running, ended) = mpsc::channel::<()>();
        scope.spawn(move || {
            let goes_on = |wait| ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
            if goes_on(DELAY) {
                let counted = if bar.length().is_some() { " {bar:30} {pos}/{len}" } else { "" };
                let style = ProgressStyle::with_template(&format!("{{spinner}} {{msg}}{counted}"));
                bar.set_style(style.expect("the template is well formed"));
                bar.set_draw_target(ProgressDrawTarget::stderr());
                while goes_on(TICK) {
                    bar.tick();
                }
                bar.finish_and_clear();
            }
        });
        work(bar)
    })
}
