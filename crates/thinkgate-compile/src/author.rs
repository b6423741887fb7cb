//! The steps that a model takes: the plan, each group's part, and their repair.

use std::collections::BTreeMap;

use futures::future::join_all;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::error::{CompileError, gathered};
use crate::exchange::Exchange;
use crate::flags::{Flagged, Flags};
use crate::part::Part;
use crate::plan::{Group, Plan};
use crate::prompts::render;
use crate::reply::Files;
use crate::rounds::{Usable, settle};
use crate::samples::Samples;
use crate::sources::Sources;
use crate::trial;

pub const PLAN: &str = "plan";
const REVIEW: &str = "review.toml";

/// The accepted files, by the name of the prompt that first asked for them.
pub type Answers = BTreeMap<String, Files>;

pub struct Author<'a> {
    pub exchange: &'a Exchange,
    pub sources: &'a Sources,
    pub samples: &'a Samples,
    pub context: Map<String, Value>,
    /// What was accepted for an earlier version of the sources.
    pub earlier: &'a Answers,
}

pub struct Written {
    pub part: Part,
    pub files: Files,
    /// What the model made of each flagged call that it was shown.
    pub reviewed: Vec<Reviewed>,
}

#[derive(Deserialize)]
struct ReviewFile {
    calls: BTreeMap<String, Reviewed>,
}

#[derive(Deserialize)]
pub struct Reviewed {
    pub real: bool,
}

pub fn prompt_name(group: &Group) -> String {
    if group.is_checklist() { "checklist".into() } else { format!("rules-{}", group.name) }
}

impl Author<'_> {
    fn material(&self, name: &str) -> Value {
        self.sources.material(self.samples, &self.context, self.earlier.get(name))
    }

    pub async fn plan(&self) -> Result<(Plan, Files), CompileError> {
        let task = render("plan.md", &self.material(PLAN));
        settle(self.exchange, PLAN, &task, Files::default(), |files| Plan::examine(self.sources, files)).await
    }

    fn task(&self, plan: &Plan, group: &Group) -> String {
        let mut values = self.material(&prompt_name(group));
        values["group"] = json!(group);
        values["head"] = plan.head.to_string().trim_end().into();
        render(if group.is_checklist() { "checklist.md" } else { "rules.md" }, &values)
    }

    pub async fn part(&self, plan: &Plan, group: &Group) -> Result<Written, CompileError> {
        let examine = |files: &Files| trial::examine(self.sources, plan, group, files);
        let (name, task) = (prompt_name(group), self.task(plan, group));
        let (part, files) = settle(self.exchange, &name, &task, Files::default(), examine).await?;
        Ok(Written { part, files, reviewed: Vec::new() })
    }

    pub async fn repair(
        &self,
        plan: &Plan,
        parts: Vec<Written>,
        flags: &Flags<'_>,
    ) -> Result<Vec<Written>, CompileError> {
        let selection = flags.selection();
        gathered(
            join_all(parts.into_iter().map(|written| self.repair_one(plan, written, flags, &selection)))
                .await,
        )
    }

    async fn repair_one(
        &self,
        plan: &Plan,
        written: Written,
        flags: &Flags<'_>,
        selection: &[Flagged<'_>],
    ) -> Result<Written, CompileError> {
        let group = &written.part.group;
        let own = selection.iter().filter(|call| group.tools.contains(call.tool()));
        let flagged: Vec<_> = own.map(Flagged::text).collect();
        if flagged.is_empty() {
            return Ok(written);
        }
        let counts: Vec<_> =
            flags.counts().filter(|count| group.tools.iter().any(|tool| tool == count.tool)).collect();
        let task = render(
            "repair.md",
            &json!({"task": self.task(plan, group), "counts": counts, "flagged": flagged}),
        );
        let examine = |files: &Files| {
            let review: ReviewFile = files.toml(REVIEW).map_err(|cause| vec![cause])?;
            let Usable { value, problems } = trial::examine(self.sources, plan, group, files)?;
            Ok(Usable { value: (value, review.calls.into_values().collect()), problems })
        };
        let name = format!("repair-{}", group.name);
        let ((part, reviewed), mut files) =
            settle(self.exchange, &name, &task, written.files.clone(), examine).await?;
        // It speaks of logged calls, which stay out of the pack.
        files.remove(REVIEW);
        Ok(Written { part, files, reviewed })
    }
}
