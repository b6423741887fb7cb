//! One QuickJS runtime with a pack's script compiled in it.

use std::cell::{Cell, OnceCell};
use std::rc::Rc;
use std::sync::LazyLock;
use std::time::Instant;

use regex::Regex;
use rquickjs::context::EvalOptions;
use rquickjs::context::intrinsic::{Eval, Json, MapSet, Promise, Proxy, RegExp, RegExpCompiler};
use rquickjs::convert::Coerced;
use rquickjs::{Array, Context, Ctx, Function, Module, Object, Persistent, Runtime, Value as Js};
use serde_json::Value;

use super::host::{self, Host};
use super::stateless::{self, Declared, Stateless};
use super::{Evaluation, FILE_NAME, MEMORY_LIMIT, Program, STACK_LIMIT, TIME_LIMIT, data, overran};
use crate::gate::Scene;
use crate::text::excerpt;

/// No `Date`, timers, weak references or shared memory.
type Intrinsics = (Eval, RegExpCompiler, RegExp, Json, Proxy, MapSet, Promise);

pub struct Engine {
    // These must be dropped before the context that they point into.
    /// Runs the top level, and lists the program's functions. It is compiled when first needed.
    top_level: OnceCell<Persistent<Function<'static>>>,
    /// The functions of a stateless script, which serve every check.
    frozen: Option<Persistent<Array<'static>>>,
    begin: Persistent<Function<'static>>,
    freeze: Persistent<Function<'static>>,
    context: Context,
    host: Rc<Host>,
    deadline: Rc<Cell<Option<Instant>>>,
}

impl Engine {
    pub fn new() -> Result<Self, String> {
        let runtime = Runtime::new().map_err(|error| error.to_string())?;
        runtime.set_memory_limit(MEMORY_LIMIT);
        runtime.set_max_stack_size(STACK_LIMIT);
        let deadline = Rc::<Cell<Option<Instant>>>::default();
        let watched = deadline.clone();
        runtime.set_interrupt_handler(Some(Box::new(move || has_passed(&watched))));
        let context = Context::custom::<Intrinsics>(&runtime).map_err(|error| error.to_string())?;
        let host = Rc::<Host>::default();
        let (begin, freeze) =
            context.with(|ctx| install(&ctx, &host).map_err(|error| describe(&ctx, error)))?;
        Ok(Self { top_level: OnceCell::new(), frozen: None, begin, freeze, context, host, deadline })
    }

    /// Finds out which of the candidates are functions once the top level has run.
    pub fn inspect(&self, source: String, candidates: &[String]) -> Result<Program, String> {
        let declared = self.attempt(|ctx| {
            // Only a sound file is known to stay inside the function that wraps it.
            Module::declare(ctx.clone(), FILE_NAME, source.as_str())?;
            let values: Vec<Js> = compile(ctx, &source, candidates.iter())?.call(())?;
            let functions = candidates.iter().zip(values).filter(|(_, value)| value.is_function());
            functions
                .map(|(name, value)| Ok(Declared { name: name.clone(), text: value.get::<Coerced<_>>()?.0 }))
                .collect::<rquickjs::Result<Vec<_>>>()
        })?;
        let stateless = stateless::recognise(&source, &declared);
        Ok(Program { source, names: declared.into_iter().map(|function| function.name).collect(), stateless })
    }

    pub fn load(&mut self, program: &Program) -> Result<(), String> {
        let Some(Stateless { source, names }) = &program.stateless else {
            return self.attempt(|ctx| self.top_level(ctx, program).map(drop));
        };
        self.frozen = Some(self.attempt(|ctx| {
            let values: Array = compile(ctx, source, program.names.iter().chain(names))?.call(())?;
            self.freeze.clone().restore(ctx)?.call::<_, ()>((values.clone(),))?;
            Ok(Persistent::save(ctx, values))
        })?);
        Ok(())
    }

    /// Also says whether the engine is fit for another job.
    pub fn run(&mut self, program: &Program, scene: &Scene, functions: &[usize]) -> (Vec<Evaluation>, bool) {
        self.deadline.set(Some(Instant::now() + TIME_LIMIT));
        let mut evaluations = self.evaluate(program, scene, functions);
        // The failure may be a write to a frozen constant. If so, the script gets fresh ones from now on.
        if failures(&evaluations).next().is_some()
            && !has_passed(&self.deadline)
            && let Some(frozen) = self.frozen.take()
        {
            let afresh = self.evaluate(program, scene, functions);
            self.frozen = failures(&afresh).eq(failures(&evaluations)).then_some(frozen);
            evaluations = afresh;
        }
        let spent =
            has_passed(&self.deadline) || failures(&evaluations).any(|cause| cause.contains("memory"));
        (evaluations, !spent && !self.context.runtime().is_job_pending())
    }

    fn evaluate(&self, program: &Program, scene: &Scene, functions: &[usize]) -> Vec<Evaluation> {
        self.host.enter(scene.clone());
        let evaluations = self.context.with(|ctx| {
            let prepared =
                self.prepare(&ctx, program, scene.tool_name()).map_err(|error| self.cause(&ctx, error));
            let evaluate = |index: &usize| {
                let value = prepared.as_ref().map_err(Clone::clone).and_then(|(functions, arguments)| {
                    let value = self.value_of(functions, *index, arguments);
                    value
                        .map_err(|error| self.cause(&ctx, error))?
                        .ok_or_else(|| "the function returned nothing".into())
                });
                let trail = self.host.take_trail();
                Evaluation { value, read: trail.read, missing: trail.missing }
            };
            functions.iter().map(evaluate).collect()
        });
        self.host.leave();
        evaluations
    }

    /// The script's functions, with no trace of earlier checks, and the call's arguments.
    fn prepare<'js>(
        &self,
        ctx: &Ctx<'js>,
        program: &Program,
        tool: &str,
    ) -> rquickjs::Result<(Array<'js>, Js<'js>)> {
        let arguments = self.host.arguments(ctx)?;
        self.begin.clone().restore(ctx)?.call::<_, ()>((arguments.clone(), tool))?;
        let functions = match &self.frozen {
            Some(frozen) => frozen.clone().restore(ctx)?,
            None => self.top_level(ctx, program)?.call(())?,
        };
        Ok((functions, arguments))
    }

    fn top_level<'js>(&self, ctx: &Ctx<'js>, program: &Program) -> rquickjs::Result<Function<'js>> {
        if let Some(compiled) = self.top_level.get() {
            return compiled.clone().restore(ctx);
        }
        let compiled = compile(ctx, &program.source, program.names.iter())?;
        self.top_level.get_or_init(|| Persistent::save(ctx, compiled.clone()));
        Ok(compiled)
    }

    fn value_of<'js>(
        &self,
        functions: &Array<'js>,
        index: usize,
        arguments: &Js<'js>,
    ) -> rquickjs::Result<Option<Value>> {
        let ctx = functions.ctx();
        match functions.get::<Function>(index)?.call((arguments.clone(),)) {
            Err(rquickjs::Error::Exception) => match ctx.catch() {
                thrown if thrown == self.host.unknown(ctx)? => Ok(Some(Value::Null)),
                thrown => Err(ctx.throw(thrown)),
            },
            returned => data::export(returned?),
        }
    }

    /// Runs the script's top level, or the like, under the time limit.
    fn attempt<T>(&self, work: impl for<'js> FnOnce(&Ctx<'js>) -> rquickjs::Result<T>) -> Result<T, String> {
        self.deadline.set(Some(Instant::now() + TIME_LIMIT));
        self.context.with(|ctx| work(&ctx).map_err(|error| self.cause(&ctx, error)))
    }

    fn cause(&self, ctx: &Ctx<'_>, error: rquickjs::Error) -> String {
        let described = describe(ctx, error);
        if has_passed(&self.deadline) { overran() } else { described }
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        self.host.close();
    }
}

fn failures(evaluations: &[Evaluation]) -> impl Iterator<Item = &String> {
    evaluations.iter().filter_map(|evaluation| evaluation.value.as_ref().err())
}

fn has_passed(deadline: &Cell<Option<Instant>>) -> bool {
    deadline.get().is_some_and(|deadline| Instant::now() > deadline)
}

/// Runs the prelude, and gives its `begin` and `freeze`.
fn install(
    ctx: &Ctx<'_>,
    host: &Rc<Host>,
) -> rquickjs::Result<(Persistent<Function<'static>>, Persistent<Function<'static>>)> {
    let prelude: Function = ctx.eval(include_str!("prelude.js"))?;
    let prelude: Object = prelude.call((host::bind(ctx, host)?,))?;
    let functions = (prelude.get("begin")?, prelude.get("freeze")?);
    host.open(&prelude)?;
    Ok(functions)
}

fn compile<'a, 'js>(
    ctx: &Ctx<'js>,
    source: &str,
    names: impl Iterator<Item = &'a String>,
) -> rquickjs::Result<Function<'js>> {
    let exports: Vec<_> = names.map(|name| format!("typeof {name} !== 'undefined' && {name}")).collect();
    let mut options = EvalOptions::default();
    options.filename = Some(FILE_NAME.into());
    // The wrapper adds no line above the source, so errors keep their line numbers.
    ctx.eval_with_options(format!("(function () {{ {source}\nreturn [{}] }})", exports.join(",")), options)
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
