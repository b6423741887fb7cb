//! The Rust side of the functions in `prelude.js`.

use std::cell::RefCell;
use std::rc::Rc;

use indexmap::IndexMap;
use jiff::Timestamp;
use rquickjs::{Array, Ctx, Exception, Function, IntoJs, Object, Result, Value as Js};
use serde_json::{Value, json};

use super::Missing;
use super::data::{hand_over, object_to_js, to_js};
use crate::gate::Scene;
use crate::history::Outcome;
use crate::pack::RecordKind;
use crate::records::Record;
use crate::text::{nearest, suggestion};
use crate::{Arguments, Evidence, Role};

/// Holds no JavaScript value, which the collector could not see.
#[derive(Default)]
pub struct Host {
    scene: RefCell<Option<Scene>>,
    /// The records that this check has met, by kind and key. Each is handed over once, and then
    /// kept at the same position of a list on the script's side.
    met: RefCell<IndexMap<(String, Vec<String>), Standing>>,
    trail: RefCell<(Vec<Evidence>, Vec<Missing>)>,
}

#[derive(Default)]
enum Standing {
    /// Only listed so far.
    #[default]
    Unexamined,
    Unseen,
    Seen {
        evidence: Evidence,
        stale: bool,
    },
}

impl Host {
    pub fn enter(&self, scene: Scene) {
        self.scene.replace(Some(scene));
    }

    pub fn leave(&self) {
        self.scene.take();
        self.met.borrow_mut().clear();
    }

    /// The records read and missed since the last call.
    pub fn take_trail(&self) -> (Vec<Evidence>, Vec<Missing>) {
        self.trail.take()
    }

    fn with_scene<T>(&self, ctx: &Ctx<'_>, read: impl FnOnce(&Scene) -> Result<T>) -> Result<T> {
        let scene = self.scene.borrow();
        read(
            scene.as_ref().ok_or_else(|| {
                Exception::throw_message(ctx, "the call can be read only inside a function")
            })?,
        )
    }

    fn locate<'js>(
        &self,
        wanted: Missing,
        stale_will_do: bool,
        kept: &Array<'js>,
        strict: &Object<'js>,
    ) -> Result<Js<'js>> {
        let mut met = self.met.borrow_mut();
        let entry = met.entry((wanted.kind.clone(), wanted.key.clone()));
        let (slot, standing) = (entry.index(), entry.or_default());
        if let Standing::Unexamined = standing {
            *standing = self.with_scene(strict.ctx(), |scene| {
                let kind = kind_named(strict.ctx(), scene, &wanted.kind)?;
                if wanted.key.len() != kind.key.len() {
                    let message = format!("a `{}` record is found by `{}`", kind.name, kind.key.join("`, `"));
                    return Err(Exception::throw_type(strict.ctx(), &message));
                }
                let Some(record) = scene.records().find(kind, &wanted.key) else {
                    return Ok(Standing::Unseen);
                };
                hand_over(&record.value, slot, kept, strict)?;
                Ok(Standing::Seen { evidence: record.evidence(), stale: record.stale })
            })?;
        }
        let (read, missing) = &mut *self.trail.borrow_mut();
        match standing {
            Standing::Seen { evidence, stale } if stale_will_do || !*stale => {
                add_once(read, evidence);
                kept.get(slot)
            }
            _ => {
                add_once(missing, &Missing { stale: matches!(standing, Standing::Seen { .. }), ..wanted });
                Ok(Js::new_null(strict.ctx().clone()))
            }
        }
    }

    fn all_known<'js>(&self, kind: &str, kept: &Array<'js>, strict: &Object<'js>) -> Result<Vec<Js<'js>>> {
        let mut met = self.met.borrow_mut();
        let mut list = |record: Record<'_>| {
            let entry = met.entry((kind.to_owned(), record.key));
            let slot = entry.index();
            entry.or_default();
            hand_over(&record.value, slot, kept, strict)
        };
        self.with_scene(strict.ctx(), |scene| {
            scene
                .records()
                .all_known(kind_named(strict.ctx(), scene, kind)?)
                .into_iter()
                .map(&mut list)
                .collect()
        })
    }

    /// The positions of the earlier calls of these tools, or of all.
    fn calls(&self, ctx: &Ctx<'_>, tools: &[String]) -> Result<Vec<usize>> {
        self.with_scene(ctx, |scene| {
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
                    add_once(&mut self.trail.borrow_mut().0, &Evidence::turn(entry.message_index()));
                }
            }
            Ok(positions)
        })
    }

    fn call_field<'js>(&self, position: usize, name: &str, strict: &Object<'js>) -> Result<Js<'js>> {
        let ctx = strict.ctx();
        self.with_scene(ctx, |scene| {
            let entry = scene
                .history
                .entry(position)
                .ok_or_else(|| Exception::throw_range(ctx, "there is no such call"))?;
            match name {
                "tool" => entry.call().name.as_str().into_js(ctx),
                "args" => object_to_js(entry.arguments().map_or(&Value::Null, Arguments::value), strict),
                "result" => entry
                    .result()
                    .map_or_else(|| entry.result_text().into_js(ctx), |json| to_js(json, strict)),
                "ok" => (entry.outcome() == Outcome::Succeeded).into_js(ctx),
                "failed" => (entry.outcome() == Outcome::Failed).into_js(ctx),
                _ => entry.message_index().into_js(ctx),
            }
        })
    }

    fn dialogue<'js>(&self, strict: &Object<'js>) -> Result<Vec<Js<'js>>> {
        self.with_scene(strict.ctx(), |scene| {
            let spoken = scene.earlier_messages().iter().enumerate();
            spoken
                .filter(|(_, message)| {
                    matches!(message.role, Role::User | Role::Assistant) && !message.text.is_empty()
                })
                .map(|(index, message)| {
                    to_js(&json!({"role": message.role, "text": message.text, "index": index}), strict)
                })
                .collect()
        })
    }

    fn since<'js, T>(&self, time: Js<'js>, measure: impl Fn(&Scene, Timestamp) -> T) -> Result<T> {
        let spelt = match time.as_string() {
            Some(text) => Value::String(text.to_string()?),
            None => time.as_number().into(),
        };
        self.with_scene(time.ctx(), |scene| {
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
        ($name:literal, $host:ident, $body:expr) => {{
            let $host = shared.clone();
            object.set($name, Function::new(ctx.clone(), $body)?)?;
        }};
    }
    export!("locate", host, move |kind,
                                  key,
                                  stale_will_do,
                                  optional,
                                  kept: Array<'js>,
                                  strict: Object<'js>| {
        host.locate(Missing { kind, key, stale: false, optional }, stale_will_do, &kept, &strict)
    });
    export!("allKnown", host, move |kind: String, kept: Array<'js>, strict: Object<'js>| host
        .all_known(&kind, &kept, &strict));
    export!("calls", host, move |ctx: Ctx<'js>, tools: Vec<String>| host.calls(&ctx, &tools));
    export!("callField", host, move |position, name: String, strict: Object<'js>| host
        .call_field(position, &name, &strict));
    export!("dialogue", host, move |strict: Object<'js>| host.dialogue(&strict));
    export!("hoursSince", host, move |time: Js<'js>| host.since(time, hours_since));
    export!("daysSince", host, move |time: Js<'js>| host.since(time, days_since));
    export!("tool", host, move |ctx: Ctx<'js>| host
        .with_scene(&ctx, |scene| Ok(scene.tool_name().to_owned())));
    export!("context", host, move |strict: Object<'js>| {
        host.with_scene(strict.ctx(), |scene| object_to_js(&scene.context, &strict))
    });
    export!("arguments", host, move |strict: Object<'js>| {
        let scene = host.scene.borrow();
        let arguments = scene.as_ref().and_then(Scene::arguments);
        object_to_js(arguments.map_or(&Value::Null, |arguments| arguments.value()), &strict)
    });
    export!("declares", host, move |ctx: Ctx<'js>, name: String| {
        host.with_scene(&ctx, |scene| Ok(scene.tool().is_some_and(|tool| tool.declares(&name))))
    });
    object.set("noField", Function::new(ctx.clone(), no_field)?)?;
    Ok(object)
}

fn kind_named<'a>(ctx: &Ctx<'_>, scene: &'a Scene, name: &str) -> Result<&'a RecordKind> {
    scene.catalogue.records.get(name).ok_or_else(|| {
        let advice = suggestion(name, scene.catalogue.records.keys().map(String::as_str));
        Exception::throw_type(ctx, &format!("unknown kind of record `{name}`: {advice}"))
    })
}

fn add_once<T: Clone + PartialEq>(list: &mut Vec<T>, item: &T) {
    if !list.contains(item) {
        list.push(item.clone());
    }
}
