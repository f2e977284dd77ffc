//! The log a page at a time.

use soul::{
    Code,
    registry::{Action, LogCache, LogEntry, LogPage, LogPlace},
};

use crate::world::World;

impl World {
    /// The page that follows `page`, by way of its place as text.
    fn page_after(&self, page: &LogPage, rows: usize, cache: &LogCache) -> Option<LogPage> {
        let place: LogPlace = page.next.as_ref()?.to_string().parse().unwrap();
        Some(self.registry().log_page(Some(&place), rows, cache).unwrap())
    }

    pub fn assert_pages_make_up_the_log(&self, rows: usize) -> Vec<LogPage> {
        let cache = LogCache::default();
        let first = self.registry().log_page(None, rows, &cache).unwrap();
        let pages: Vec<_> =
            std::iter::successors(Some(first), |page| self.page_after(page, rows, &cache)).collect();
        let sorted = |entries: Vec<LogEntry>| {
            let mut lines: Vec<_> = entries.iter().map(|it| format!("{it:?}")).collect();
            lines.sort();
            lines
        };
        let paged = pages.iter().flat_map(|page| page.entries.clone()).collect();
        assert_eq!(sorted(paged), sorted(self.registry().log(None, usize::MAX).unwrap()));
        pages
    }
}

#[test]
fn a_batch_is_spread_over_pages_even_once_its_message_is_gone() {
    let world = World::new();
    let names: Vec<_> = (10..30).map(|number| format!("skill-{number}")).collect();
    names.iter().for_each(|name| world.draft(name, "One."));
    world.approve_as("alice", &names.iter().map(String::as_str).collect::<Vec<_>>()).unwrap();
    for _ in 0..2 {
        let pages = world.assert_pages_make_up_the_log(6);
        let is_signed = |it: &&LogEntry| it.step.action == Action::Promote && it.step.signers.len() == 1;
        let signed: Vec<_> = pages.iter().map(|page| page.entries.iter().filter(is_signed).count()).collect();
        assert!(signed.iter().sum::<usize>() == 20 && signed.iter().all(|&count| count <= 6), "{signed:?}");
        world.git(&["commit", "-q", "--amend", "-m", "Squashed"]);
    }
}

#[test]
fn newer_commits_do_not_shift_a_page() {
    let world = World::new();
    world.publish("deploy", "One.");
    world.refine("deploy", "Two.");
    let first = world.registry().log_page(None, 1, &LogCache::default()).unwrap();
    let before = format!("{:?}", world.page_after(&first, 2, &LogCache::default()).unwrap());
    world.publish("release", "One.");
    assert_eq!(format!("{:?}", world.page_after(&first, 2, &LogCache::default()).unwrap()), before);
}

#[test]
fn a_place_that_is_not_there_is_refused() {
    assert_eq!("yesterday".parse::<LogPlace>().unwrap_err().code, Code::Usage);
    let gone = format!("{}__", "1".repeat(40)).parse().unwrap();
    assert_eq!(
        World::new().registry().log_page(Some(&gone), 1, &LogCache::default()).unwrap_err().code,
        Code::NotFound
    );
}
