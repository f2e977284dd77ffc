//! Distilling: how right it is on planted procedures, and its time and memory on large histories.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    path::Path,
};

use soul::{Home, distill};

use crate::{
    bench::Bench,
    histories::{Score, Transcript, plant},
    measure::{Cost, time, verdict},
};

/// About how many conversations make 100 MB, when a tool prints up to `OUTPUT_BYTES`.
const CONVERSATIONS: usize = 1_400;
const OUTPUT_BYTES: usize = 2_000;

pub fn run(bench: &Bench) {
    time(bench.soul("registry").arg("init"));
    let home = Home::at(bench.dir("soul-home"));
    for (conversations, seeds) in [(100, 9_000..9_040), (1_000, 9_040..9_050)] {
        let mut score = Score::default();
        for seed in seeds {
            let folder = [bench.dir("history")];
            let planted = plant(&folder[0], seed, conversations, 8);
            score.add(&planted, &distill::find(&home, &folder, |_, _| {}).unwrap().procedures);
            fs::remove_dir_all(&folder[0]).unwrap();
        }
        for (what, share) in [("recall", score.recall()), ("precision", score.precision())] {
            let (work, percent) = (format!("`distill` {what}, {conversations} conversations"), share * 100.0);
            println!("| {work} | {percent:.1}% | | | | | | 90%{} |", verdict(share >= 0.9));
        }
    }
    for scale in [1, 10] {
        measure(bench, "conversations", |folder| {
            drop(plant(folder, 9_100, scale * CONVERSATIONS, OUTPUT_BYTES))
        });
    }
    measure(bench, "one line", |folder| fill(folder, |_| "tool_use ".repeat(1_000)));
    // Each command comes three times, which is the most that can seed a search.
    measure(bench, "one conversation of distinct commands", |folder| {
        fill(folder, |number| {
            let mut transcript = Transcript::new(0, false);
            transcript.run(&format!("./a-{}.sh {number}", number % 1_200_000), true, "");
            transcript.text
        });
    });
}

/// Writes one transcript of 1 GB out of numbered pieces.
fn fill(folder: &Path, piece: impl Fn(usize) -> String) {
    let (mut file, mut size) = (BufWriter::new(File::create(folder.join("all.jsonl")).unwrap()), 0);
    for piece in (0..).map(piece) {
        file.write_all(piece.as_bytes()).unwrap();
        size += piece.len();
        if size >= 1_000_000_000 {
            return file.flush().unwrap();
        }
    }
}

fn measure(bench: &Bench, shape: &str, write: impl FnOnce(&Path)) {
    let folder = bench.dir("history");
    write(&folder);
    let bytes: u64 = fs::read_dir(&folder).unwrap().map(|it| it.unwrap().metadata().unwrap().len()).sum();
    let cost = Cost::of(|| time(bench.soul("registry").args(["distill", "--dry-run"]).arg(&folder)));
    let work = format!("`distill`, {} MB, {shape}", bytes / 1_000_000);
    println!("| {work} | {} | | | | | under 200 MiB{} |", cost.cells(), verdict(cost.1 < 200.0));
    fs::remove_dir_all(folder).unwrap();
}
