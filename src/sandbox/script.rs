//! Does a job, inside the worker: compiles a script and its schema, then runs or tests it.

use std::{
    cell::{Cell, RefCell},
    rc::Rc,
};

use jsonschema::Validator;
use rhai::{AST, Dynamic, Engine, EvalAltResult, NativeCallContext, Position, Scope};
use serde_json::Value;

use super::{
    engine::{self, Evaluated, Meter},
    limits::{self, Limit},
    wire::{Answer, Fault, Job, Source, Stop, Task, clip},
};

/// How many of an input's faults a refusal lists.
const REASONS: usize = 5;

/// What a worker keeps between jobs. No script can change any of it.
pub struct Runner {
    engine: Engine,
    meter: Rc<Meter>,
    /// The last script, which is likely to be the next one too.
    last: Option<Rc<Script>>,
    subject: Rc<Subject>,
}

/// The script under test. A test is compiled apart from it and reaches it only through the native `run`, so
/// it can neither replace a part of the script nor pretend to have called it.
#[derive(Default)]
struct Subject {
    script: RefCell<Option<Rc<Script>>>,
    called: Cell<bool>,
}

struct Script {
    text: String,
    schema: Option<String>,
    ast: AST,
    validator: Option<Validator>,
}

impl Runner {
    pub fn new() -> Self {
        let (meter, subject) = (Rc::default(), Rc::<Subject>::default());
        let mut engine = engine::build(&meter);
        let tested = subject.clone();
        engine.register_fn("run", move |context: NativeCallContext, input: Dynamic| {
            tested.run(context.engine(), &input)
        });
        Self { engine, meter, last: None, subject }
    }

    pub fn answer(&mut self, job: &Job) -> Answer {
        let result = self.script(job).map_err(Stop::from).and_then(|script| match job.task {
            Task::Run { input } => self.run(&script, input),
            Task::Test { test } => Ok(self.test(script, test)?),
        });
        let (printed, exceeded) = self.meter.reset();
        Answer { result: exceeded.map_or(result, |limit| Err(Fault::from(limit).into())), printed }
    }

    fn script(&mut self, job: &Job) -> Result<Rc<Script>, Fault> {
        let last =
            self.last.take().filter(|last| last.text == job.script && last.schema.as_deref() == job.schema);
        let script = match last {
            Some(script) => script,
            None => Rc::new(Script::compile(&self.engine, job)?),
        };
        Ok(self.last.insert(script).clone())
    }

    fn run(&self, script: &Script, input: &str) -> Result<String, Stop> {
        let argument = script.admit(input).map_err(Stop::Refused)?;
        let json =
            script.call(&self.engine, argument).map_err(|error| engine::fault(*error, Source::Script))?;
        if json.len() > limits::OUTPUT_BYTES { Err(Fault::from(Limit::Output).into()) } else { Ok(json) }
    }

    fn test(&self, script: Rc<Script>, text: &str) -> Result<String, Fault> {
        let ast = compile(&self.engine, text, Source::Test)?;
        if ast.iter_functions().any(|function| function.name == "run") {
            return Err(Source::Test.fault("a test cannot define `run`; it must call the script's"));
        }
        if !defines(&ast, "test", 0) {
            return Err(Source::Test.fault("there is no `fn test()`"));
        }
        self.subject.script.replace(Some(script));
        let verdict = self.engine.call_fn::<Dynamic>(&mut Scope::new(), &ast, "test", ());
        self.subject.script.take();
        let called = self.subject.called.take();
        match verdict.map_err(|error| engine::fault(*error, Source::Test))? {
            verdict if verdict.as_bool() != Ok(true) => {
                Err(Source::Test.fault(format!("`test()` returned {verdict:?}, not true")))
            }
            _ if !called => Err(Source::Test.fault("`test()` never called `run`")),
            _ => Ok(true.to_string()),
        }
    }
}

impl Subject {
    /// A test's call of `run`. It goes the way of a real one: as text, past the schema, and back as JSON.
    fn run(&self, engine: &Engine, input: &Dynamic) -> Evaluated {
        let script = self.script.borrow().clone().ok_or("`run` is not available here")?;
        let input = if input.is_string() { input.to_string() } else { to_json(input)? };
        let argument = script.admit(&input)?;
        self.called.set(true);
        let json = script.call(engine, argument).map_err(|error| {
            if error.is_system_exception() {
                // Wrapping a limit would let the test catch it.
                return error;
            }
            EvalAltResult::ErrorInFunctionCall(
                "run".into(),
                Source::Script.file().into(),
                error,
                Position::NONE,
            )
            .into()
        })?;
        engine::parse_json(&json)
    }
}

impl Script {
    fn compile(engine: &Engine, job: &Job) -> Result<Self, Fault> {
        let ast = compile(engine, job.script, Source::Script)?;
        if !defines(&ast, "run", 1) {
            return Err(Source::Script.fault("there is no `fn run(input)`"));
        }
        let invalid = |cause| Source::Schema.fault(format!("the `input` schema is invalid: {cause}"));
        let validator = job.schema.map(validator).transpose().map_err(invalid)?;
        Ok(Self { text: job.script.into(), schema: job.schema.map(Into::into), ast, validator })
    }

    /// The argument that `input` stands for, or why it is refused. Reasons name fields, and leave values out.
    fn admit(&self, input: &str) -> Result<Dynamic, String> {
        let Some(validator) = &self.validator else { return Ok(input.into()) };
        let value: Value = serde_json::from_str(input.trim_start_matches('\u{feff}'))
            .map_err(|error| format!("the input is not JSON: {error}"))?;
        if validator.is_valid(&value) {
            return rhai::serde::to_dynamic(value).map_err(|error| error.to_string());
        }
        let reasons = validator.iter_errors(&value).take(REASONS);
        let reasons = reasons
            .map(|error| format!("input{}: {}", error.instance_path(), error.masked_with("the value")));
        Err(clip(reasons.collect::<Vec<_>>().join("; ")))
    }

    /// What `run` returns, as JSON.
    fn call(&self, engine: &Engine, argument: Dynamic) -> Evaluated<String> {
        to_json(&engine.call_fn(&mut Scope::new(), &self.ast, "run", (argument,))?)
    }
}

fn compile(engine: &Engine, text: &str, source: Source) -> Result<AST, Fault> {
    engine.compile(text).map_err(|error| engine::fault(error.into(), source))
}

fn defines(ast: &AST, name: &str, parameters: usize) -> bool {
    ast.iter_functions().any(|function| function.name == name && function.params.len() == parameters)
}

fn validator(schema: &str) -> Result<Validator, String> {
    let schema: Value = serde_json::from_str(schema).map_err(|error| error.to_string())?;
    jsonschema::options().offline().build(&schema).map_err(|error| error.to_string())
}

fn to_json(value: &Dynamic) -> Evaluated<String> {
    Ok(serde_json::to_string(value).map_err(|error| format!("the value has no JSON form: {error}"))?)
}
