//! How much one run or one test may use.

use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};

/// Bytes of input.
pub const INPUT_BYTES: usize = 1 << 20;
/// Bytes in `skill.rhai`, and in `test.rhai`.
pub const SCRIPT_BYTES: usize = 1 << 20;
/// Bytes in the result, as JSON.
pub const OUTPUT_BYTES: usize = 4 << 20;
/// Bytes written with `print` and `debug`.
pub const PRINTED_BYTES: usize = 64 << 10;
/// Steps of the interpreter.
pub const OPERATIONS: u64 = 5_000_000;
/// Calls within calls, and expressions within expressions.
pub const DEPTH: usize = 128;
/// Bytes of writable memory in a worker.
pub const MEMORY_BYTES: usize = 256 << 20;
/// Bytes of that memory which are the stack.
pub const STACK_BYTES: usize = 32 << 20;
/// Seconds on a processor. The kernel counts whole seconds, so a run may get one more.
pub const CPU_SECONDS: u64 = 5;
/// Time from handing a job to a worker until its answer.
pub const WALL_TIME: Duration = Duration::from_secs(15);
/// Runs at once. Further ones wait for their turn.
pub const WORKERS: usize = 4;

/// A limit that a run can hit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Limit {
    Script,
    Output,
    Printed,
    Operations,
    Depth,
    Memory,
    Stack,
    Cpu,
    Wall,
}

impl Limit {
    pub fn name(self) -> &'static str {
        match self {
            Self::Script => "script size",
            Self::Output => "output",
            Self::Printed => "print",
            Self::Operations => "operations",
            Self::Depth => "depth",
            Self::Memory => "memory",
            Self::Stack => "stack",
            Self::Cpu => "CPU time",
            Self::Wall => "wall time",
        }
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mebibytes = |bytes: usize| format!("{} MiB", bytes >> 20);
        let amount = match self {
            Self::Script => mebibytes(SCRIPT_BYTES),
            Self::Output => mebibytes(OUTPUT_BYTES),
            Self::Printed => format!("{} KiB", PRINTED_BYTES >> 10),
            Self::Operations => format!("{} million", OPERATIONS / 1_000_000),
            Self::Depth => format!("{DEPTH} levels"),
            Self::Memory => mebibytes(MEMORY_BYTES),
            Self::Stack => mebibytes(STACK_BYTES),
            Self::Cpu => format!("{CPU_SECONDS} s"),
            Self::Wall => format!("{} s", WALL_TIME.as_secs()),
        };
        write!(f, "over the {} limit of {amount}", self.name())
    }
}
