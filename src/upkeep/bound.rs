//! Whether a record proves that a skill fails more often than not, however often it is looked at.
//!
//! A rate that is checked after every run dips below a half by luck alone. The mean likelihood ratio of
//! a few bad rates against a half does not grow in expectation for a skill that succeeds at least half
//! the time, so by Ville's inequality it ever reaches [`ODDS`] in at most one such life in that many.

const BAD_RATES: [f64; 3] = [0.1, 0.25, 0.4];
const ODDS: f64 = 20.0;

pub fn proves_failing(successes: u64, failures: u64) -> bool {
    log_ratio(successes as f64, failures as f64) >= ODDS.ln()
}

/// In logarithms, since the likelihoods of a thousand runs are too small for a float.
fn log_ratio(successes: f64, failures: f64) -> f64 {
    let logs = BAD_RATES.map(|rate| successes * (rate / 0.5).ln() + failures * ((1.0 - rate) / 0.5).ln());
    let largest = logs.into_iter().fold(f64::NEG_INFINITY, f64::max);
    largest + (logs.iter().map(|log| (log - largest).exp()).sum::<f64>() / logs.len() as f64).ln()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ratio_is_the_mean_of_three() {
        let direct = (0.2 * 1.8f64.powi(9) + 0.5 * 1.5f64.powi(9) + 0.8 * 1.2f64.powi(9)) / 3.0;
        assert!((log_ratio(1.0, 9.0).exp() - direct).abs() < 1e-9);
        assert!(proves_failing(1, 9) && !proves_failing(2, 8));
    }

    #[test]
    fn a_million_runs_neither_overflow_nor_vanish() {
        assert!(proves_failing(0, 1_000_000) && proves_failing(400_000, 600_000));
        assert!(!proves_failing(499_000, 501_000) && !proves_failing(1_000_000, 0));
    }
}
