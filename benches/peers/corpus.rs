//! Seeded, synthetic skills of about 4 KB.

use std::{fs, path::Path};

pub fn name(number: usize) -> String {
    format!("skill-{number:06}")
}

/// Writes `count` skills into `folder`.
pub fn write(folder: &Path, count: usize) {
    let mut random = fastrand::Rng::with_seed(7);
    let vocabulary: Vec<String> =
        (0..5000).map(|_| (0..random.usize(3..10)).map(|_| random.lowercase()).collect()).collect();
    // Squaring skews the choice, so that some words are common, as in real text.
    let mut words = |count| {
        (0..count)
            .map(|_| &*vocabulary[(random.f64().powi(2) * 5000.0) as usize])
            .collect::<Vec<_>>()
            .join(" ")
    };
    for name in (0..count).map(name) {
        let mut text = format!(
            "---\nname: {name}\ndescription: Use when {}.\nlicense: MIT\n---\n\n# {}\n",
            words(20),
            words(3)
        );
        while text.len() < 3900 {
            text += &format!("\n## {}\n\n{}.\n\n- {}\n- `{}`\n", words(2), words(30), words(8), words(3));
        }
        fs::create_dir_all(folder.join(&name)).unwrap();
        fs::write(folder.join(name).join("SKILL.md"), text).unwrap();
    }
}
