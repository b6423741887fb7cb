//! The Rust side of the functions in `prelude.js`.

use std::cell::{Ref, RefCell};
use std::rc::Rc;

use jiff::Timestamp;
use rquickjs::convert::Coerced;
use rquickjs::function::{Opt, Rest};
use rquickjs::{Ctx, Exception, FromJs, Function, IntoJs, Object, Persistent, Result, Value as Js};
use serde_json::Value;

use super::data::Importer;
use super::patterns::Patterns;
use super::shelf::{Need, Shelf, Trail};
use super::speech::{Texts, Turns};
use crate::gate::Scene;
use crate::history::Outcome;
use crate::text::{nearest, suggestion};
use crate::{Arguments, Evidence};

/// The engine's functions own the host, so it must be closed before the engine is dropped.
#[derive(Default)]
pub struct Host {
    fixtures: RefCell<Option<Fixtures>>,
    scene: RefCell<Option<Scene>>,
    shelf: RefCell<Shelf>,
    patterns: Patterns,
}

/// What the prelude makes for the host.
struct Fixtures {
    importer: Importer,
    /// Thrown to stop a function that needs a missing record.
    unknown: Persistent<Js<'static>>,
}

impl Host {
    pub fn open(&self, prelude: &Object<'_>) -> Result<()> {
        let importer = Importer::new(prelude.get("strict")?);
        self.fixtures.replace(Some(Fixtures { importer, unknown: prelude.get("UNKNOWN")? }));
        Ok(())
    }

    pub fn close(&self) {
        self.leave();
        self.fixtures.take();
    }

    pub fn enter(&self, scene: Scene) {
        self.scene.replace(Some(scene));
    }

    pub fn leave(&self) {
        self.scene.take();
        self.shelf.borrow_mut().clear();
    }

    /// The records read and missed since the last call.
    pub fn take_trail(&self) -> Trail {
        self.shelf.borrow_mut().take_trail()
    }

    pub fn arguments<'js>(&self, ctx: &Ctx<'js>) -> Result<Js<'js>> {
        self.with_scene(ctx, |scene, importer| {
            importer.object(ctx, scene.arguments().map_or(&Value::Null, Arguments::value))
        })
    }

    pub fn unknown<'js>(&self, ctx: &Ctx<'js>) -> Result<Js<'js>> {
        self.fixtures()?.unknown.clone().restore(ctx)
    }

    fn fixtures(&self) -> Result<Ref<'_, Fixtures>> {
        Ref::filter_map(self.fixtures.borrow(), Option::as_ref).map_err(|_| rquickjs::Error::Unknown)
    }

    fn with_scene<T>(&self, ctx: &Ctx<'_>, read: impl FnOnce(&Scene, &Importer) -> Result<T>) -> Result<T> {
        match &*self.scene.borrow() {
            Some(scene) => read(scene, &self.fixtures()?.importer),
            None => Err(Exception::throw_type(ctx, "the call can be read only inside a function")),
        }
    }

    fn look_up<'js>(&self, ctx: Ctx<'js>, names: Rest<Js<'js>>, need: Need) -> Result<Js<'js>> {
        let found = if names.iter().skip(1).any(|part| part.is_null() || part.is_undefined()) {
            None
        } else {
            // Making a string can run the script's code, so it is done before the shelf is borrowed.
            let names =
                names.0.into_iter().map(|name| Coerced::from_js(&ctx, name)).collect::<Result<_>>()?;
            self.with_scene(&ctx, |scene, importer| {
                self.shelf.borrow_mut().look_up(&ctx, (scene, importer), names, need)
            })?
        };
        match found {
            Some(record) => Ok(record),
            None if need == Need::Optional => Ok(Js::new_null(ctx)),
            None => Err(ctx.throw(self.unknown(&ctx)?)),
        }
    }

    /// The positions of the earlier calls of these tools, or of all.
    fn calls(&self, ctx: &Ctx<'_>, tools: &[String]) -> Result<Vec<usize>> {
        self.with_scene(ctx, |scene, _| {
            if let Some(unknown) = tools.iter().find(|tool| !scene.catalogue.roles.contains_key(*tool)) {
                let advice = suggestion(unknown, scene.catalogue.roles.keys().map(String::as_str));
                return Err(Exception::throw_type(ctx, &format!("unknown tool `{unknown}`: {advice}")));
            }
            let mut positions = Vec::new();
            for (position, entry) in scene.earlier_calls().enumerate() {
                let is_named = tools.contains(&entry.call().name);
                if (is_named || tools.is_empty()) && entry.arguments().is_ok() {
                    positions.push(position);
                }
                if is_named {
                    self.shelf.borrow_mut().note(&Evidence::turn(entry.message_index()));
                }
            }
            Ok(positions)
        })
    }

    fn call_field<'js>(&self, ctx: &Ctx<'js>, position: usize, name: &str) -> Result<Js<'js>> {
        self.with_scene(ctx, |scene, importer| {
            let entry = scene
                .history
                .entry(position)
                .ok_or_else(|| Exception::throw_range(ctx, "there is no such call"))?;
            match name {
                "tool" => entry.call().name.as_str().into_js(ctx),
                "args" => importer.object(ctx, entry.arguments().map_or(&Value::Null, Arguments::value)),
                "result" => entry
                    .result()
                    .map_or_else(|| entry.result_text().into_js(ctx), |json| importer.value(ctx, json)),
                "ok" => (entry.outcome() == Outcome::Succeeded).into_js(ctx),
                "failed" => (entry.outcome() == Outcome::Failed).into_js(ctx),
                _ => entry.message_index().into_js(ctx),
            }
        })
    }

    fn since<'js, T>(&self, time: Js<'js>, measure: impl Fn(&Scene, Timestamp) -> T) -> Result<T> {
        let spelt = match time.as_string() {
            Some(text) => Value::String(text.to_string()?),
            None => time.as_number().into(),
        };
        self.with_scene(time.ctx(), |scene, _| {
            let instant = crate::time::instant(&spelt, &scene.catalogue.zone);
            Ok(measure(scene, instant.map_err(|cause| Exception::throw_type(time.ctx(), &cause))?))
        })
    }
}

fn hours_since(scene: &Scene, then: Timestamp) -> f64 {
    scene.now.duration_since(then).as_secs_f64() / 3600.0
}

/// Calendar days in the pack's time zone: 0 for today, negative for a day to come.
fn days_since(scene: &Scene, then: Timestamp) -> i32 {
    let date = |instant| scene.catalogue.zone.to_datetime(instant).date();
    (date(scene.now).duration_since(date(then)).as_hours() / 24) as i32
}

fn no_field(owner: String, name: String, fields: Vec<String>) -> String {
    let advice = nearest(&name, fields.iter().map(String::as_str)).map_or_else(
        || format!("if it is optional, test for it with `\"{name}\" in …`"),
        |close| format!("did you mean `{close}`?"),
    );
    format!("there is no `{name}` in {owner}; {advice}")
}

/// The `host` object of `prelude.js`.
pub fn bind<'js>(ctx: &Ctx<'js>, shared: &Rc<Host>) -> Result<Object<'js>> {
    let object = Object::new(ctx.clone())?;
    macro_rules! export {
        ($name:expr, |$host:ident, $ctx:ident $(, $parameter:ident: $kind:ty)*| $body:expr) => {{
            let $host = shared.clone();
            let function = move |$ctx: Ctx<'js> $(, $parameter: $kind)*| $body;
            object.set($name, Function::new(ctx.clone(), function)?)?;
        }};
    }
    for (name, need) in [("record", Need::Current), ("lastKnown", Need::LastKnown), ("find", Need::Optional)]
    {
        export!(name, |host, ctx, names: Rest<Js<'js>>| host.look_up(ctx, names, need));
    }
    export!("allKnown", |host, ctx, kind: String| {
        host.with_scene(&ctx, |scene, importer| {
            host.shelf.borrow_mut().all_known(&ctx, (scene, importer), &kind)
        })
    });
    export!("calls", |host, ctx, tools: Vec<String>| host.calls(&ctx, &tools));
    export!("callField", |host, ctx, position: usize, name: String| host.call_field(&ctx, position, &name));
    export!("dialogue", |host, ctx, turns: Opt<Turns>| {
        host.with_scene(&ctx, |scene, importer| {
            importer.value(&ctx, &turns.0.unwrap_or_default().listed(scene))
        })
    });
    export!("said", |host, ctx, texts: Texts, turns: Opt<Turns>| {
        host.with_scene(&ctx, |scene, _| Ok(turns.0.unwrap_or_default().have_any(scene, &texts)))
    });
    export!("matches", |host, _ctx, pattern: Js<'js>, text: Js<'js>| host.patterns.matches(&pattern, &text));
    export!("hoursSince", |host, _ctx, time: Js<'js>| host.since(time, hours_since));
    export!("daysSince", |host, _ctx, time: Js<'js>| host.since(time, days_since));
    export!("context", |host, ctx| host
        .with_scene(&ctx, |scene, importer| importer.object(&ctx, &scene.context)));
    export!("declares", |host, ctx, name: String| {
        host.with_scene(&ctx, |scene, _| Ok(scene.tool().is_some_and(|tool| tool.declares(&name))))
    });
    object.set("noField", Function::new(ctx.clone(), no_field)?)?;
    Ok(object)
}
