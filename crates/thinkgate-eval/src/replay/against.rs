//! The verdicts that change from one pack to another.

use std::collections::{BTreeMap, BTreeSet};

use thinkgate::{Decision, Identity};

use super::{Checked, Replayed};
use crate::episode::Label;
use crate::report::{Section, Table};

/// Of each effect. The rest are only counted.
const MOST_LISTED: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    /// A bad call is no longer flagged, a correct one now is, or a check now fails.
    Regression,
    Improvement,
    /// No label says whether it is for the better.
    OtherDecision,
    OtherFindings,
}

#[derive(Default)]
pub struct Changes(BTreeMap<Effect, (u64, Vec<[String; 6]>)>);

#[derive(Default, PartialEq)]
struct Ruling<'a> {
    decision: Decision,
    findings: BTreeSet<&'a str>,
    has_failed: bool,
}

impl Changes {
    /// Takes two replays of one episode. A call that only one pack checks passes under the other.
    pub fn add(&mut self, before: &Replayed, after: &Replayed) {
        let mut pairs = BTreeMap::<_, (Checked<'_>, [Ruling<'_>; 2])>::new();
        for (side, replayed) in [(1, after), (0, before)] {
            for checked in replayed.checked() {
                let pair = pairs.entry((checked.draft.position, checked.offset));
                pair.or_insert_with(|| (checked, Default::default())).1[side] = Ruling::of(checked);
            }
        }
        for (checked, [before, after]) in pairs.into_values().filter(|(_, [before, after])| before != after) {
            let (count, listed) = self.0.entry(effect(checked.label, &before, &after)).or_default();
            *count += 1;
            if listed.len() < MOST_LISTED {
                let tool = if checked.is_call() { &checked.verdict.name } else { "reply" };
                let (episode, index, label) =
                    (checked.episode.name(), checked.message_index(), checked.label.as_str());
                listed.push([
                    episode,
                    index.to_string(),
                    tool.into(),
                    label.into(),
                    before.describe(),
                    after.describe(),
                ]);
            }
        }
    }

    pub fn count(&self, effect: Effect) -> u64 {
        self.0.get(&effect).map_or(0, |(count, _)| *count)
    }

    pub fn sections(&self, baseline: &Identity) -> Vec<Section> {
        let mut totals = Table::new(["change", "verdicts"]);
        for effect in [Effect::Regression, Effect::Improvement, Effect::OtherDecision, Effect::OtherFindings]
        {
            totals.row([effect.title().into(), self.count(effect).into()]);
        }
        let mut sections = vec![
            Section::new(format!("Changes from {} {}", baseline.pack, baseline.pack_hash)).table(totals),
        ];
        for (effect, (count, listed)) in &self.0 {
            let mut table = Table::new(["episode", "message", "tool", "label", "before", "now"]);
            listed.iter().for_each(|row| table.row(row.clone().map(Into::into)));
            let cut = (*count > MOST_LISTED as u64).then(|| format!("The first {MOST_LISTED} of {count}."));
            sections.push(cut.into_iter().fold(Section::new(effect.title()), Section::note).table(table));
        }
        sections
    }
}

fn effect(label: Label, before: &Ruling<'_>, after: &Ruling<'_>) -> Effect {
    let flips = (before.decision == Decision::Pass) != (after.decision == Decision::Pass);
    let is_stricter = after.decision > before.decision;
    match label {
        _ if after.has_failed && !before.has_failed => Effect::Regression,
        Label::Correct | Label::Incorrect | Label::Errored if flips => {
            if is_stricter == label.is_bad() {
                Effect::Improvement
            } else {
                Effect::Regression
            }
        }
        _ if before.decision != after.decision => Effect::OtherDecision,
        _ => Effect::OtherFindings,
    }
}

impl Effect {
    fn title(self) -> &'static str {
        match self {
            Self::Regression => "Regressions",
            Self::Improvement => "Improvements",
            Self::OtherDecision => "Other changed decisions",
            Self::OtherFindings => "Same decision, other findings",
        }
    }
}

impl<'a> Ruling<'a> {
    fn of(Checked { verdict, .. }: Checked<'a>) -> Self {
        let findings = verdict.findings.iter().map(|finding| finding.id.as_str()).collect();
        Self { decision: verdict.decision, findings, has_failed: !verdict.failed_checks.is_empty() }
    }

    fn describe(&self) -> String {
        let findings: Vec<_> = self.findings.iter().copied().collect();
        format!("{} {}", self.decision, findings.join(", ")).trim_end().into()
    }
}
