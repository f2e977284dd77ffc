//! A skill's record, drawn: in a few words for a list, and as a chart for its page.

use jiff::{Timestamp, ToSpan, tz::Offset};
use maud::{Markup, html};

use crate::{
    outcomes::{Counts, Record},
    ui::parts::count,
};

/// The chart's measures: the room of one week, a bar's width, the line that bars stand on, and the tallest.
const WEEK: usize = 38;
const BAR: usize = 24;
const FLOOR: f64 = 104.0;
const TALLEST: f64 = 88.0;

pub fn summary(record: &Record) -> Markup {
    html! {
        @if let Some(rate) = record.success_percent() {
            div { strong { (rate) "%" } " of " (count(record.runs as usize, "run")) " worked" }
        }
        @if record.uses > 0 { div { (count(record.uses as usize, "load")) } }
        @if record.last_used.is_none() { "Not used yet" }
    }
}

/// One stacked bar for each week.
pub fn chart(record: &Record, now: Timestamp) -> Markup {
    let weeks = record.trend(now);
    let total = |week: &Counts| week.runs + week.uses;
    let unit = TALLEST / weeks.iter().map(total).max().unwrap_or(0).max(1) as f64;
    let top = |outcomes: u64| FLOOR - unit * outcomes as f64;
    let last_day =
        |index: usize| Offset::UTC.to_datetime(now).date() - ((Record::WEEKS - 1 - index) as i64).weeks();
    let told = |(index, week): (usize, &Counts)| {
        let (day, failures) = (last_day(index).strftime("%b %-d"), week.runs - week.successes);
        format!("Week to {day}: {} worked, {failures} failed, {} loaded", week.successes, week.uses)
    };
    let busy: Vec<_> = weeks.iter().enumerate().filter(|(_, week)| total(week) > 0).map(told).collect();
    html! {
        svg.chart role="img" viewBox={ "0 0 " (WEEK * Record::WEEKS) " 122" }
            aria-label={ "Outcomes of the last " (Record::WEEKS) " weeks. " (busy.join(". ")) } {
            line x2="100%" y1=(FLOOR) y2=(FLOOR) {}
            @for (index, week) in weeks.iter().enumerate() { g {
                @let middle = index * WEEK + WEEK / 2;
                title { (told((index, week))) }
                @for (class, from, to) in [("good", 0, week.successes), ("bad", week.successes, week.runs), ("loads", week.runs, total(week))] {
                    @if to > from { rect class=(class) x=(middle - BAR / 2) y=(top(to)) width=(BAR) height=(top(from) - top(to)) {} }
                }
                @if total(week) > 0 { text x=(middle) y=(top(total(week)) - 4.0) { (total(week)) } }
                @if index % 2 == 1 { text x=(middle) y="118" { (last_day(index).strftime("%b %-d").to_string()) } }
            } }
        }
        p.legend aria-hidden="true" { span.good { "worked" } span.bad { "failed" } span.loads { "loaded" } }
    }
}
