//! The records that a script has asked for during one check. Each is found and handed over once.

use foldhash::HashMap;
use rquickjs::convert::Coerced;
use rquickjs::{Ctx, Exception, Persistent, Result, Value as Js};

use super::Missing;
use super::data::Importer;
use crate::Evidence;
use crate::gate::Scene;
use crate::pack::RecordKind;
use crate::text::suggestion;

/// Cannot occur in UTF-8, so it keeps the parts of a label apart.
const SEPARATOR: u8 = 0xff;

#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Current,
    /// A stale record will do.
    LastKnown,
    /// The script goes on without it.
    Optional,
}

/// The records that one function read and missed.
#[derive(Default)]
pub struct Trail {
    pub read: Vec<Evidence>,
    pub missing: Vec<Missing>,
}

#[derive(Default)]
pub struct Shelf {
    /// By kind and key.
    slots: HashMap<Vec<u8>, Slot>,
    label: Vec<u8>,
    trail: Trail,
}

#[derive(Default)]
struct Slot {
    value: Option<Persistent<Js<'static>>>,
    /// None while the record has only been listed.
    standing: Option<Standing>,
}

enum Standing {
    Unseen,
    Seen { evidence: Evidence, stale: bool },
}

impl Shelf {
    pub fn clear(&mut self) {
        self.slots.clear();
        self.trail = Trail::default();
    }

    pub fn take_trail(&mut self) -> Trail {
        std::mem::take(&mut self.trail)
    }

    pub fn note(&mut self, evidence: &Evidence) {
        add_once(&mut self.trail.read, evidence);
    }

    /// `names` are the kind and then the parts of the key.
    pub fn look_up<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        (scene, importer): (&Scene, &Importer),
        names: Vec<Coerced<rquickjs::String<'js>>>,
        need: Need,
    ) -> Result<Option<Js<'js>>> {
        self.label.clear();
        for name in names {
            self.label.extend_from_slice(name.0.to_cstring()?.as_bytes());
            self.label.push(SEPARATOR);
        }
        let slot = match self.slots.get_mut(&self.label) {
            Some(slot) => slot,
            None => self.slots.entry(self.label.clone()).or_default(),
        };
        if slot.standing.is_none() {
            let (kind, key) = named(ctx, scene, &self.label)?;
            slot.standing = Some(match scene.records().find(kind, &key) {
                Some(record) => {
                    slot.fill(ctx, || importer.value(ctx, &record.value))?;
                    Standing::Seen { evidence: record.evidence(), stale: record.stale }
                }
                None => Standing::Unseen,
            });
        }
        match &slot.standing {
            Some(Standing::Seen { evidence, stale }) if need == Need::LastKnown || !stale => {
                add_once(&mut self.trail.read, evidence);
                slot.value.clone().map(|value| value.restore(ctx)).transpose()
            }
            standing => {
                let (kind, key) = named(ctx, scene, &self.label)?;
                let stale = matches!(standing, Some(Standing::Seen { .. }));
                let missing =
                    Missing { kind: kind.name.clone(), key, stale, optional: need == Need::Optional };
                add_once(&mut self.trail.missing, &missing);
                Ok(None)
            }
        }
    }

    pub fn all_known<'js>(
        &mut self,
        ctx: &Ctx<'js>,
        (scene, importer): (&Scene, &Importer),
        kind: &str,
    ) -> Result<Vec<Js<'js>>> {
        let records = scene.records().all_known(kind_named(ctx, scene, kind)?);
        let listed = records.iter().map(|record| {
            let names = std::iter::once(&record.kind.name).chain(&record.key);
            let label = names.flat_map(|name| name.bytes().chain([SEPARATOR])).collect();
            self.slots.entry(label).or_default().fill(ctx, || importer.value(ctx, &record.value))
        });
        listed.collect()
    }
}

impl Slot {
    fn fill<'js>(&mut self, ctx: &Ctx<'js>, import: impl FnOnce() -> Result<Js<'js>>) -> Result<Js<'js>> {
        match &self.value {
            Some(known) => known.clone().restore(ctx),
            None => self.value.insert(Persistent::save(ctx, import()?)).clone().restore(ctx),
        }
    }
}

fn named<'a>(ctx: &Ctx<'_>, scene: &'a Scene, label: &[u8]) -> Result<(&'a RecordKind, Vec<String>)> {
    let mut names = label.split(|byte| *byte == SEPARATOR).map(String::from_utf8_lossy);
    names.next_back();
    let kind = kind_named(ctx, scene, &names.next().unwrap_or_default())?;
    let key: Vec<String> = names.map(String::from).collect();
    if key.len() != kind.key.len() {
        let message = format!("a `{}` record is found by `{}`", kind.name, kind.key.join("`, `"));
        return Err(Exception::throw_type(ctx, &message));
    }
    Ok((kind, key))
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
