//! `soul record` and `soul stats`: adding to a skill's record, and reading it.

use jiff::{Timestamp, tz::TimeZone};
use serde::Serialize;
use serde_json::json;
use soul::{
    Result,
    outcomes::{self, Counts, Outcome, Outcomes},
    registry::{Availability, Entry, Tier},
    shelf::Format,
    skill::{Digest, Name},
};

use super::{
    Context,
    terminal::{self, FAINT, PLAIN, Page, STRONG, count},
};

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// Record whether a live skill worked
#[derive(clap::Args)]
#[command(after_help = "Example:\n  soul record deploy failure")]
pub struct Record {
    /// The skill
    name: String,
    /// How it went
    outcome: Verdict,
}

#[derive(Clone, clap::ValueEnum)]
enum Verdict {
    Success,
    Failure,
}

impl Record {
    pub fn run(self, cx: &Context) -> Result<()> {
        let entry = terminal::working("Verifying", || cx.shelf()?.get_entry(&self.name))?;
        let (outcome, word) = match self.outcome {
            Verdict::Success => (Outcome::Success, "success"),
            Verdict::Failure => (Outcome::Failure, "failure"),
        };
        Outcomes::new(&cx.home).record(&entry, outcome)?;
        let Entry { name, revision, .. } = &entry;
        cx.output(&json!({ "name": name, "revision": revision, "outcome": outcome }), |page| {
            page.say(format_args!("recorded a {word} for {name} r{revision}"));
        })
    }
}

/// Show how skills have fared, and what listing them costs
#[derive(clap::Args)]
#[command(after_help = "The trend is the success rate of each of the last eight weeks. A dot is a week with
uses but no runs.

Examples:
  soul stats
  soul stats deploy")]
pub struct Stats {
    /// Only this skill
    name: Option<String>,
}

#[derive(Serialize)]
struct Row<'e> {
    name: &'e Name,
    tier: Tier,
    state: Availability,
    revision: usize,
    digest: Option<Digest>,
    runs: u64,
    successes: u64,
    success_rate: Option<f64>,
    #[serde(skip)]
    success_percent: Option<u64>,
    uses: u64,
    last_used: Option<Timestamp>,
    trend: [Counts; outcomes::Record::WEEKS],
    tokens: usize,
}

impl Stats {
    pub fn run(self, cx: &Context) -> Result<()> {
        let shelf = cx.shelf()?;
        let entries = terminal::working("Verifying", || match &self.name {
            Some(name) => shelf.entry(name).map(|entry| vec![entry]),
            None => shelf.entries(),
        })?;
        let records = terminal::working("Reading the records", || Outcomes::new(&cx.home).records(&entries))?;
        let now = Timestamp::now();
        let rows: Vec<_> = entries.iter().zip(&records).map(|(entry, it)| Row::new(entry, it, now)).collect();
        cx.output(&rows, |page| draw(page, &rows))
    }
}

impl<'e> Row<'e> {
    fn new(entry: &'e Entry, record: &outcomes::Record, now: Timestamp) -> Self {
        Self {
            name: &entry.name,
            tier: entry.tier,
            state: entry.state,
            revision: entry.revision,
            digest: entry.digest,
            runs: record.runs,
            successes: record.successes,
            success_rate: record.success_rate(),
            success_percent: record.success_percent(),
            uses: record.uses,
            last_used: record.last_used,
            trend: record.trend(now),
            tokens: if entry.is_live() { Format::Lines.cost(entry) } else { 0 },
        }
    }

    fn cells(&self, zone: &TimeZone) -> [String; 8] {
        [
            self.name.to_string(),
            self.state.to_string(),
            self.runs.to_string(),
            self.success_percent.map_or("-".into(), |rate| format!("{rate}%")),
            self.uses.to_string(),
            self.last_used.map_or("never".into(), |at| zone.to_datetime(at).date().to_string()),
            self.trend.iter().map(bar).collect(),
            self.tokens.to_string(),
        ]
    }
}

fn bar(week: &Counts) -> char {
    match (week.successes * (BARS.len() as u64 - 1)).checked_div(week.runs) {
        Some(height) => BARS[height as usize],
        None if week.uses > 0 => '·',
        None => ' ',
    }
}

fn draw(page: &mut Page, rows: &[Row]) {
    let heading = ["skill", "state", "runs", "success", "uses", "last use", "trend", "tokens"];
    let zone = TimeZone::system();
    let lines = rows.iter().map(|row| {
        let mut cells = row.cells(&zone).map(|cell| (PLAIN, cell));
        cells[0].0 = STRONG;
        cells
    });
    page.table([heading.map(|title| (FAINT, title.into()))].into_iter().chain(lines));
    if rows.len() > 1 {
        let live = rows.iter().filter(|row| row.state == Availability::Live).count();
        let tokens = rows.iter().map(|row| row.tokens).sum();
        page.say(format_args!(
            "\nlisting {} costs about {}",
            count(live, "live skill"),
            count(tokens, "token")
        ));
    }
}
