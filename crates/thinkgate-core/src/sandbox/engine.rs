//! One QuickJS runtime with a pack's script compiled in it.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::LazyLock;
use std::time::Instant;

use regex::Regex;
use rquickjs::context::EvalOptions;
use rquickjs::context::intrinsic::{Eval, Json, MapSet, Promise, Proxy, RegExp, RegExpCompiler};
use rquickjs::convert::Coerced;
use rquickjs::{Context, Ctx, Function, Module, Object, Persistent, Runtime};
use serde_json::Value;

use super::host::{self, Host};
use super::{Evaluation, FILE_NAME, Job, MEMORY_LIMIT, Program, STACK_LIMIT, TIME_LIMIT, overran};
use crate::text::excerpt;

/// No `Date`, timers, weak references or shared memory.
type Intrinsics = (Eval, RegExpCompiler, RegExp, Json, Proxy, MapSet, Promise);

pub struct Engine {
    // These three must be dropped before the context that they point into.
    script: Persistent<Function<'static>>,
    begin: Persistent<Function<'static>>,
    evaluate: Persistent<Function<'static>>,
    context: Context,
    host: Rc<Host>,
    deadline: Rc<Cell<Option<Instant>>>,
}

impl Engine {
    pub fn new(program: &Program) -> Result<Self, String> {
        let runtime = Runtime::new().map_err(|error| error.to_string())?;
        runtime.set_memory_limit(MEMORY_LIMIT);
        runtime.set_max_stack_size(STACK_LIMIT);
        let deadline = Rc::<Cell<Option<Instant>>>::default();
        let watched = deadline.clone();
        runtime.set_interrupt_handler(Some(Box::new(move || has_passed(&watched))));
        let context = Context::custom::<Intrinsics>(&runtime).map_err(|error| error.to_string())?;
        let host = Rc::<Host>::default();
        let [script, begin, evaluate] = context.with(|ctx| {
            let functions = install(&ctx, &host, program).map_err(|error| describe(&ctx, error))?;
            Ok::<_, String>(functions.map(|function| Persistent::save(&ctx, function)))
        })?;
        Ok(Self { script, begin, evaluate, context, host, deadline })
    }

    /// Those of the program's names that are functions once its top level has run.
    pub fn functions(&self, program: &Program) -> Result<Vec<String>, String> {
        self.deadline.set(Some(Instant::now() + TIME_LIMIT));
        // Only a sound file is known to stay inside the function that wraps it.
        self.context.with(|ctx| {
            let declared = Module::declare(ctx.clone(), FILE_NAME, program.source.as_str());
            declared.map_err(|error| describe(&ctx, error))?;
            let values: Vec<rquickjs::Value> = self.begin(&ctx).map_err(|error| self.cause(&ctx, error))?;
            let named = program.names.iter().zip(values);
            Ok(named.filter(|(_, value)| value.is_function()).map(|(name, _)| name.clone()).collect())
        })
    }

    /// Also says whether the engine is fit for another job.
    pub fn run(&self, job: Job) -> (Vec<Evaluation>, bool) {
        self.deadline.set(Some(Instant::now() + TIME_LIMIT));
        self.host.enter(job.scene);
        let evaluations: Vec<_> = self.context.with(|ctx| {
            let begun = self.begin::<rquickjs::Value>(&ctx).and_then(|_| self.evaluate.clone().restore(&ctx));
            let begun = begun.map_err(|error| self.cause(&ctx, error));
            let evaluate = |index: &usize| {
                let value = match &begun {
                    Ok(evaluate) => self.value_of(&ctx, evaluate, *index),
                    Err(cause) => Err(cause.clone()),
                };
                let (read, missing) = self.host.take_trail();
                Evaluation { value, read, missing }
            };
            job.functions.iter().map(evaluate).collect()
        });
        self.host.leave();
        let exhausted =
            |evaluation: &Evaluation| evaluation.value.as_ref().is_err_and(|cause| cause.contains("memory"));
        let spent = has_passed(&self.deadline) || evaluations.iter().any(exhausted);
        (evaluations, !spent && !self.context.runtime().is_job_pending())
    }

    fn begin<'js, T: rquickjs::FromJs<'js>>(&self, ctx: &Ctx<'js>) -> rquickjs::Result<T> {
        self.begin.clone().restore(ctx)?.call((self.script.clone().restore(ctx)?,))
    }

    fn value_of<'js>(&self, ctx: &Ctx<'js>, evaluate: &Function<'js>, index: usize) -> Result<Value, String> {
        let value: rquickjs::Value = evaluate.call((index,)).map_err(|error| self.cause(ctx, error))?;
        if let Some(truth) = value.as_bool() {
            return Ok(truth.into());
        }
        if value.is_null() {
            return Ok(Value::Null);
        }
        let json = ctx.json_stringify(value).and_then(|json| json.map(|json| json.to_string()).transpose());
        let json = json.map_err(|error| self.cause(ctx, error))?.ok_or("the function returned nothing")?;
        serde_json::from_str(&json).map_err(|error| format!("the function's result is unusable: {error}"))
    }

    fn cause(&self, ctx: &Ctx<'_>, error: rquickjs::Error) -> String {
        let described = describe(ctx, error);
        if has_passed(&self.deadline) { overran() } else { described }
    }
}

fn has_passed(deadline: &Cell<Option<Instant>>) -> bool {
    deadline.get().is_some_and(|deadline| Instant::now() > deadline)
}

fn install<'js>(ctx: &Ctx<'js>, host: &Rc<Host>, program: &Program) -> rquickjs::Result<[Function<'js>; 3]> {
    let prelude: Function = ctx.eval(include_str!("prelude.js"))?;
    let runner: Object = prelude.call((host::bind(ctx, host)?,))?;
    let exports: Vec<_> =
        program.names.iter().map(|name| format!("typeof {name} === 'function' && {name}")).collect();
    // The wrapper adds no line above the source, so errors keep their line numbers.
    let wrapped = format!("(function () {{ {}\nreturn [{}] }})", program.source, exports.join(","));
    let mut options = EvalOptions::default();
    options.filename = Some(FILE_NAME.into());
    Ok([ctx.eval_with_options(wrapped, options)?, runner.get("begin")?, runner.get("evaluate")?])
}

/// What was thrown, followed by its place in the script.
fn describe(ctx: &Ctx<'_>, error: rquickjs::Error) -> String {
    static PLACE: LazyLock<Regex> = crate::pattern!(r"checks\.js:[0-9]+");
    if !error.is_exception() {
        return error.to_string();
    }
    let thrown = ctx.catch();
    let (message, stack) = match thrown.as_exception() {
        Some(exception) => (exception.message(), exception.stack()),
        // With no memory left for an error object, QuickJS throws null.
        None if thrown.is_null() => (Some("out of memory".into()), None),
        None => (thrown.get::<Coerced<String>>().ok().map(|text| text.0), None),
    };
    let message = excerpt(message.as_deref().unwrap_or("the script threw"), 400);
    match stack.as_deref().and_then(|stack| PLACE.find(stack)) {
        Some(place) => format!("{message} ({})", place.as_str()),
        None => message,
    }
}
