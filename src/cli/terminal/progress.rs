//! Showing that long work goes on. Quick work, and work with no terminal, shows nothing.

use std::{
    io::{self, IsTerminal, Write},
    sync::{
        Mutex, PoisonError,
        mpsc::{self, Receiver, RecvTimeoutError},
    },
    thread,
    time::Duration,
};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle, WeakProgressBar};

const DELAY: Duration = Duration::from_millis(300);
const TICK: Duration = Duration::from_millis(80);

/// The spinner of the work that goes on, if any does.
static SPINNER: Mutex<Option<WeakProgressBar>> = Mutex::new(None);

/// Runs `work` behind a spinner, which makes way for warnings and for a passphrase prompt.
pub fn working<T>(label: &'static str, work: impl FnOnce() -> T) -> T {
    drawing(label, |_| work())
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

/// Runs `write` with no spinner on the screen.
pub(super) fn aside<T>(write: impl FnOnce() -> T) -> T {
    match spinner() {
        Some(bar) => bar.suspend(write),
        None => write(),
    }
}

/// Keeps the spinner away while another program may ask something. `wait` stands still in its place, with the
/// cursor at its start, so that a question overwrites it.
pub fn make_room(wait: Option<&str>, run: &mut dyn FnMut()) {
    let Some(wait) = wait.filter(|_| spinner().is_some()) else { return aside(run) };
    aside(|| {
        write!(io::stderr(), "{wait}\r").ok();
        run();
        write!(io::stderr(), "{}\r", " ".repeat(wait.len())).ok();
    });
}

fn spinner() -> Option<ProgressBar> {
    SPINNER.lock().unwrap_or_else(PoisonError::into_inner).as_ref()?.upgrade()
}

fn drawing<T>(label: &'static str, work: impl FnOnce(&ProgressBar) -> T) -> T {
    let bar = &ProgressBar::hidden().with_message(label);
    // A part of some other work goes on behind that one's spinner.
    if !io::stderr().is_terminal() || spinner().is_some() {
        return work(bar);
    }
    *SPINNER.lock().unwrap_or_else(PoisonError::into_inner) = Some(bar.downgrade());
    thread::scope(|scope| {
        // Dropping the sender, also in a panic, ends the drawing.
        let (_running, ended) = mpsc::channel();
        scope.spawn(move || draw_until(&ended, bar));
        work(bar)
    })
}

fn draw_until(ended: &Receiver<()>, bar: &ProgressBar) {
    let goes_on = |wait| ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
    let set_style = || {
        // The total may come late, as after a fetch.
        let counted = if bar.length().is_some() { " {bar:30} {pos}/{len}" } else { "" };
        let style = ProgressStyle::with_template(&format!("{{spinner}} {{msg}}{counted}"));
        bar.set_style(style.expect("the template is well formed"));
    };
    if goes_on(DELAY) {
        set_style();
        bar.set_draw_target(ProgressDrawTarget::stderr());
        while goes_on(TICK) {
            set_style();
            bar.tick();
        }
        bar.finish_and_clear();
    }
}
