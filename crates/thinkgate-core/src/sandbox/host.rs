//! The Rust side of the functions in `prelude.js`.

use std::cell::RefCell;
use std::rc::Rc;

use jiff::Timestamp;
use rquickjs::object::Property;
use rquickjs::{Array, Ctx, Exception, Function, IntoJs, Object, Result, Value as Js};
use serde_json::{Value, json};

use super::Missing;
use crate::gate::Scene;
use crate::history::{Entry, Outcome};
use crate::pack::RecordKind;
use crate::text::{nearest, suggestion};
use crate::{Evidence, Role};

/// Holds no JavaScript value, which the collector could not see.
#[derive(Default)]
pub struct Host {
    scene: RefCell<Option<Scene>>,
    lookups: RefCell<Vec<Lookup>>,
    trail: RefCell<(Vec<Evidence>, Vec<Missing>)>,
}

/// A record that this check has asked for, kept since most functions ask for the same few.
struct Lookup {
    kind: String,
    key: Vec<String>,
    /// Where it stands and whether it is stale, if it was ever seen.
    found: Option<(Evidence, bool)>,
}

impl Host {
    pub fn enter(&self, scene: Scene) {
        self.scene.replace(Some(scene));
    }

    pub fn leave(&self) {
        self.scene.take();
        self.lookups.take();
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

    fn locate(&self, ctx: &Ctx<'_>, wanted: Missing, stale_will_do: bool) -> Result<Option<usize>> {
        let mut lookups = self.lookups.borrow_mut();
        let known = lookups.iter().position(|lookup| lookup.kind == wanted.kind && lookup.key == wanted.key);
        let slot = known.unwrap_or(lookups.len());
        if known.is_none() {
            let found = self.with_scene(ctx, |scene| {
                let kind = kind_named(ctx, scene, &wanted.kind)?;
                if wanted.key.len() != kind.key.len() {
                    let message = format!("a `{}` record is found by `{}`", kind.name, kind.key.join("`, `"));
                    return Err(Exception::throw_type(ctx, &message));
                }
                Ok(scene.records().find(kind, &wanted.key).map(|record| (record.evidence(), record.stale)))
            })?;
            lookups.push(Lookup { kind: wanted.kind.clone(), key: wanted.key.clone(), found });
        }
        let (read, missing) = &mut *self.trail.borrow_mut();
        Ok(match &lookups[slot].found {
            Some((evidence, stale)) if stale_will_do || !stale => {
                add_once(read, evidence);
                Some(slot)
            }
            found => {
                add_once(missing, &Missing { stale: found.is_some(), ..wanted });
                None
            }
        })
    }

    fn load<'js>(&self, slot: usize, strict: &Object<'js>) -> Result<Js<'js>> {
        self.with_scene(strict.ctx(), |scene| {
            let lookup = &self.lookups.borrow()[slot];
            let record = scene.records().find(kind_named(strict.ctx(), scene, &lookup.kind)?, &lookup.key);
            to_js(record.as_ref().map_or(&Value::Null, |record| &record.value), strict)
        })
    }

    fn all_known<'js>(&self, kind: &str, strict: &Object<'js>) -> Result<Vec<Js<'js>>> {
        self.with_scene(strict.ctx(), |scene| {
            let records = scene.records().all_known(kind_named(strict.ctx(), scene, kind)?);
            records.iter().map(|record| to_js(&record.value, strict)).collect()
        })
    }

    fn calls<'js>(&self, tools: &[String], strict: &Object<'js>) -> Result<Vec<Js<'js>>> {
        self.with_scene(strict.ctx(), |scene| {
            if let Some(unknown) = tools.iter().find(|tool| !scene.catalogue.roles.contains_key(*tool)) {
                let advice = suggestion(unknown, scene.catalogue.roles.keys().map(String::as_str));
                return Err(Exception::throw_type(
                    strict.ctx(),
                    &format!("unknown tool `{unknown}`: {advice}"),
                ));
            }
            let wanted = |entry: &Entry<'_>| tools.is_empty() || tools.contains(&entry.call().name);
            let describe = |entry: Entry<'_>| {
                let call = json!({
                    "tool": entry.call().name,
                    "args": entry.arguments().ok()?.value(),
                    "result": entry.result().cloned().unwrap_or_else(|| entry.result_text().into()),
                    "ok": entry.outcome() == Outcome::Succeeded,
                    "failed": entry.outcome() == Outcome::Failed,
                    "index": entry.message_index(),
                });
                if !tools.is_empty() {
                    add_once(&mut self.trail.borrow_mut().0, &Evidence::turn(entry.message_index()));
                }
                Some(to_js(&call, strict))
            };
            scene.history.before(scene.position).filter(wanted).filter_map(describe).collect()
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
    export!("locate", host, move |ctx: Ctx<'js>, kind, key, stale_will_do, optional| {
        host.locate(&ctx, Missing { kind, key, stale: false, optional }, stale_will_do)
    });
    export!("load", host, move |slot, strict: Object<'js>| host.load(slot, &strict));
    export!("allKnown", host, move |kind: String, strict: Object<'js>| host.all_known(&kind, &strict));
    export!("calls", host, move |tools: Vec<String>, strict: Object<'js>| host.calls(&tools, &strict));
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

/// Anything but an object becomes an empty one.
fn object_to_js<'js>(value: &Value, strict: &Object<'js>) -> Result<Js<'js>> {
    let object = Object::new_proto(strict.ctx().clone(), Some(strict))?;
    for (name, member) in value.as_object().into_iter().flatten() {
        // Defined rather than assigned, so that a key such as `__proto__` stays data.
        object.prop(name.as_str(), Property::from(to_js(member, strict)?).enumerable())?;
    }
    Ok(object.into_value())
}

fn to_js<'js>(value: &Value, strict: &Object<'js>) -> Result<Js<'js>> {
    const LARGEST_EXACT_INTEGER: u64 = 1 << 53;
    let ctx = strict.ctx();
    match value {
        Value::Null => Ok(Js::new_null(ctx.clone())),
        Value::Bool(truth) => truth.into_js(ctx),
        // As floats, two long ids could compare equal.
        Value::Number(id) if id.as_u64().is_some_and(|id| id > LARGEST_EXACT_INTEGER) => {
            id.to_string().into_js(ctx)
        }
        Value::Number(number) => Ok(Js::new_number(ctx.clone(), number.as_f64().unwrap_or(f64::NAN))),
        Value::String(text) => text.as_str().into_js(ctx),
        Value::Array(items) => {
            let array = Array::new(ctx.clone())?;
            items.iter().enumerate().try_for_each(|(index, item)| array.set(index, to_js(item, strict)?))?;
            Ok(array.into_value())
        }
        Value::Object(_) => object_to_js(value, strict),
    }
}
