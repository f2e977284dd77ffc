//! Text for people: gathered with its colours, then written at once, with or without them.

use std::{
    borrow::Cow,
    env,
    fmt::{Display, Write as _},
    io::{self, IsTerminal, Write as _},
    process::{Child, Command, Stdio},
};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use soul::{
    At, Result,
    skill::{visible, visible_line},
};

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const HEADING: Style = STRONG.underline();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
const HINT: Style = AnsiColor::Cyan.on_default();

/// How many items of a long list a preview or a summary shows.
const SAMPLE: usize = 20;

/// `text` in a style.
pub fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{text}{style:#}")
}

/// Anybody's text, made safe for a terminal and put on one line.
pub fn line(text: impl Display) -> String {
    visible_line(&text.to_string()).into()
}

/// Lines that are yet to be written.
#[derive(Default)]
pub struct Page(String);

impl Page {
    pub fn of(draw: impl FnOnce(&mut Self)) -> Self {
        let mut page = Self::default();
        draw(&mut page);
        page
    }

    /// A page of one line, in which others' text is already escaped.
    pub fn saying(text: impl Display) -> Self {
        Self::of(|page| page.say(text))
    }

    /// Adds a line, in which others' text is already escaped.
    pub fn say(&mut self, text: impl Display) {
        writeln!(self.0, "{text}").expect("a string takes any text");
    }

    /// Adds the next step, if there is one.
    pub fn hint(&mut self, hint: Option<&str>) {
        if let Some(hint) = hint {
            self.say(format_args!("{} {}", paint(HINT, "hint:"), line(hint)));
        }
    }

    /// Adds a failure, which it escapes.
    pub fn error(&mut self, cause: impl Display) {
        self.say(format_args!("{} {}", paint(BAD, "error:"), line(cause)));
    }

    /// Adds a warning, which it escapes.
    pub fn warning(&mut self, cause: impl Display) {
        self.say(format_args!("{} {}", paint(WARN, "warning:"), line(cause)));
    }

    /// Adds anybody's lines, each behind a mark, so that none can pose as Soul's own.
    pub fn quote(&mut self, text: &str) {
        for it in visible(text).lines() {
            self.say(format_args!("{}{}{it}", paint(FAINT, "|"), if it.is_empty() { "" } else { " " }));
        }
    }

    /// Adds a labelled value, which it escapes, unless that is empty.
    pub fn field(&mut self, label: &str, value: impl Display) {
        let value = line(value);
        if !value.is_empty() {
            self.say(format_args!("{} {value}", paint(FAINT, format_args!("{label:12}"))));
        }
    }

    /// Draws the first few of `items`, and counts the rest.
    pub fn sample<T>(&mut self, items: impl IntoIterator<Item = T>, mut draw: impl FnMut(&mut Self, T)) {
        let mut items = items.into_iter();
        items.by_ref().take(SAMPLE).for_each(|item| draw(self, item));
        match items.count() {
            0 => {}
            rest => self.say(format_args!("  and {rest} more")),
        }
    }

    /// Adds one aligned line a row, and escapes the cells. A terminal's width cuts the last cell short.
    pub fn table<const N: usize>(&mut self, rows: impl IntoIterator<Item = [(Style, impl AsRef<str>); N]>) {
        let cells: Vec<_> = rows.into_iter().collect();
        let rows: Vec<_> = cells
            .iter()
            .map(|row| row.each_ref().map(|(style, text)| (*style, visible_line(text.as_ref()))))
            .collect();
        let width = |column: usize| rows.iter().map(|row| row[column].1.chars().count()).max().unwrap_or(0);
        let widths: Vec<_> = (0..N - 1).map(width).collect();
        let used: usize = widths.iter().filter(|&&width| width > 0).map(|width| width + 2).sum();
        let room = terminal_size::terminal_size_of(io::stdout())
            .map(|(columns, _)| usize::from(columns.0).saturating_sub(used).max(30));
        // In a long table, colours that would only be stripped again cost more than all the rest.
        let is_coloured = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
        let put = |page: &mut String, style: Style, text: &str| match is_coloured {
            true => write!(page, "{style}{text}{style:#}").expect("a string takes any text"),
            false => page.push_str(text),
        };
        let spaces = " ".repeat(used);
        for row in &rows {
            for ((style, text), width) in row.iter().zip(&widths).filter(|(_, width)| **width > 0) {
                put(&mut self.0, *style, text);
                self.0 += &spaces[..width + 2 - text.chars().count()];
            }
            let (style, last) = &row[N - 1];
            match room.filter(|&room| last.chars().count() > room) {
                Some(room) => put(&mut self.0, *style, &format!("{last:.0$}…", room - 1)),
                None => put(&mut self.0, *style, last),
            }
            self.0.truncate(self.0.trim_end_matches(' ').len());
            self.0.push('\n');
        }
    }

    /// Writes it to stdout.
    pub fn print(&self) -> Result<()> {
        super::print_bytes(self.for_stream(AutoStream::choice(&io::stdout())).as_bytes())
    }

    /// Writes it to stderr. If that fails there is nowhere left to say so.
    pub fn note(&self) {
        let text = self.for_stream(AutoStream::choice(&io::stderr()));
        super::progress::aside(|| io::stderr().write_all(text.as_bytes()).ok());
    }

    /// Writes it to stdout, through the pager if that is a terminal.
    pub fn page(&self) -> Result<()> {
        let Some(mut pager) = io::stdout().is_terminal().then(start_pager).flatten() else {
            return self.print();
        };
        if let Some(mut input) = pager.stdin.take() {
            // Quitting the pager early closes the pipe.
            input.write_all(self.for_stream(AutoStream::choice(&io::stdout())).as_bytes()).ok();
        }
        pager.wait().map(drop).at("the pager")
    }

    fn for_stream(&self, colour: ColorChoice) -> Cow<'_, str> {
        match colour {
            ColorChoice::Never if self.0.contains('\x1b') => anstream::adapter::strip_str(&self.0).collect(),
            _ => self.0.as_str().into(),
        }
    }
}

/// None if `PAGER` is empty, or names a program that is not there.
fn start_pager() -> Option<Child> {
    let words = shlex::split(&env::var("PAGER").unwrap_or("less".into()))?;
    let (program, arguments) = words.split_first()?;
    // As git does: keep colours, and do not page what fits on the screen. The prompt is for those who
    // have not met `less`, since `review` asks its question only once that has ended.
    let options = env::var_os("LESS").unwrap_or("-FRX -Psspace for more, q when you have read it".into());
    Command::new(program).args(arguments).env("LESS", options).stdin(Stdio::piped()).spawn().ok()
}
