//! The Rhai that scripts get, the meter on it, and its errors as faults.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use rhai::{Dynamic, Engine, EvalAltResult, FLOAT, INT, OptimizationLevel, ParseErrorType};
use serde_json::Value;

use super::{
    limits::{self, Limit},
    wire::{Fault, Source},
};

pub type Evaluated<T = Dynamic> = Result<T, Box<EvalAltResult>>;

/// What one job has used. Rhai's own count of operations starts again in every call from native code.
#[derive(Default)]
pub struct Meter {
    operations: Cell<u64>,
    printed: RefCell<String>,
    /// Once this is set every step fails, so no `catch` outlives a limit.
    exceeded: Cell<Option<Limit>>,
}

impl Meter {
    /// Ends a job, and gives what it printed and the limit that it hit.
    pub fn reset(&self) -> (String, Option<Limit>) {
        self.operations.set(0);
        (self.printed.take(), self.exceeded.take())
    }

    fn step(&self) -> Option<Dynamic> {
        self.operations.update(|operations| operations + 1);
        if self.operations.get() > limits::OPERATIONS {
            self.exceeded.set(Some(Limit::Operations));
        }
        self.exceeded.get().map(|_| Dynamic::UNIT)
    }

    fn print(&self, line: &str) {
        let mut printed = self.printed.borrow_mut();
        if printed.len() + line.len() < limits::PRINTED_BYTES {
            printed.extend([line, "\n"]);
        } else {
            self.exceeded.set(Some(Limit::Printed));
        }
    }
}

/// An engine that reports to `meter`. Imports and the clock are not compiled in.
///
/// Rhai's limits on the size of values stay off. They walk a whole array after each `push`, which makes a plain
/// loop quadratic, and the worker's memory limit bounds every value anyway.
pub fn build(meter: &Rc<Meter>) -> Engine {
    let mut engine = Engine::new();
    let (steps, prints, debugs) = (meter.clone(), meter.clone(), meter.clone());
    engine
        .set_optimization_level(OptimizationLevel::None)
        .set_max_call_levels(limits::DEPTH)
        .set_max_expr_depths(limits::DEPTH, limits::DEPTH)
        .on_progress(move |_| steps.step())
        .on_print(move |line| prints.print(line))
        .on_debug(move |line, _, _| debugs.print(line))
        .disable_symbol("eval")
        // `sleep` is a function, which can be shadowed but not disabled.
        .register_fn("sleep", refuse_sleep::<INT>)
        .register_fn("sleep", refuse_sleep::<FLOAT>)
        // Rhai's own takes only objects, and evaluates them as expressions.
        .register_fn("parse_json", parse_json);
    engine
}

fn refuse_sleep<T>(_seconds: T) -> Evaluated<()> {
    Err("scripts cannot sleep".into())
}

pub fn parse_json(text: &str) -> Evaluated {
    rhai::serde::to_dynamic(
        serde_json::from_str::<Value>(text).map_err(|error| format!("not JSON: {error}"))?,
    )
}

/// The innermost cause of an error that came out of `source`, with its own file and line.
pub fn fault(mut error: EvalAltResult, mut source: Source) -> Fault {
    let mut line = None;
    while let EvalAltResult::ErrorInFunctionCall(_, file, inner, call) = error {
        line = call.line().or(line);
        if matches!(source, Source::Test) && file == Source::Script.file() {
            (source, line) = (Source::Script, None);
        }
        error = *inner;
    }
    let line = error.take_position().line().or(line).and_then(|line| line.try_into().ok());
    let fault = match error {
        // Rhai keeps no record of where these arose.
        EvalAltResult::ErrorStackOverflow(_) => return Limit::Depth.into(),
        EvalAltResult::ErrorDataTooLarge(..) => return Limit::Memory.into(),
        EvalAltResult::ErrorParsing(ParseErrorType::ExprTooDeep, _) => Limit::Depth.into(),
        EvalAltResult::ErrorRuntime(thrown, _) if !thrown.is_unit() => source.fault(thrown.to_string()),
        other => source.fault(other.to_string()),
    };
    Fault { source: Some(source), line, ..fault }
}
