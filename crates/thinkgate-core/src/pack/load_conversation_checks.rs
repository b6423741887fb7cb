//! Loads the `[references]`, `[handoff]` and `[triage]` of a pack.

use indexmap::IndexMap;

use super::file::{HandoffFile, Name, ReferenceFile, TriageFile};
use super::load::Loader;
use super::{
    BadIf, ChecklistStep, Handoff, PackQuestion, Problem, Reference, Subject, Triage, ViewKind, ViewSpec,
    builtin,
};
use crate::gate::CLARIFY;
use crate::text::words_of;
use crate::{FileError, Parts, Question, QuestionKind};

const STEPS_NAMED: usize = 4;
const MIN_CONFIDENCE: f64 = 0.6;

impl Loader<'_> {
    pub fn reference(&self, name: &Name, file: &ReferenceFile) -> Result<Reference, FileError> {
        let tools = self.write_tools(&file.tools)?;
        let subject = match (&file.candidates, &file.amount) {
            (Some(function), None) => Subject::Candidates(self.function(function)?),
            (None, Some(amount)) if self.defines(amount.get_ref()) => {
                Subject::ComputedAmount(amount.get_ref().clone())
            }
            (None, Some(amount)) => {
                for properties in tools.iter().filter_map(|tool| self.tools.get(tool)?.properties()) {
                    self.known(
                        "argument or script function",
                        amount,
                        &properties.keys().cloned().collect::<Vec<_>>(),
                    )?;
                }
                Subject::Amount(amount.get_ref().clone())
            }
            _ => return Err(self.error(name, format!("`{name}` needs either `candidates` or `amount`"))),
        };
        Ok(Reference {
            name: name.get_ref().clone(),
            tools,
            subject,
            exclusive: file.exclusive || file.amount.is_some(),
            action: file.action.iter().flat_map(|words| words_of(words)).collect(),
            policy: self.citation(&file.policy, &file.quote)?,
        })
    }

    pub fn handoff(&mut self, file: &HandoffFile) -> Result<Handoff, FileError> {
        let mut steps = IndexMap::new();
        for (name, step) in &file.steps {
            if !file.problems.values().any(|problem| problem.steps.contains(name)) {
                let error = self.error(name, format!("no problem needs the step `{name}`"));
                return Err(error.with_help("add it to the `steps` of a problem"));
            }
            let settled = self.condition(step.settled.as_ref().unwrap_or(name))?;
            let policy = self.citation(&step.policy, &step.quote)?;
            steps.insert(
                name.get_ref().clone(),
                ChecklistStep { action: step.action.clone(), settled, policy },
            );
        }
        let mut problems = IndexMap::new();
        for (name, problem) in &file.problems {
            let needed = problem.steps.iter().map(|step| self.known("step", step, steps.keys()));
            let loaded = Problem {
                description: problem.description.clone(),
                steps: needed.collect::<Result<_, _>>()?,
            };
            problems.insert(name.get_ref().clone(), loaded);
        }
        let asked =
            self.questions.entry(builtin::PROBLEM.into()).or_insert_with(|| problem_question(&problems));
        let is_offered = |name: &Name| match &asked.question.kind {
            QuestionKind::Choice { options } => options.contains_key(name.get_ref()),
            _ => false,
        };
        if let Some(name) = file.problems.keys().find(|name| !is_offered(name)) {
            let error = self.error(name, format!("the question `problem` has no option `{name}`"));
            return Err(error.with_help("make it a choice among the problems, or remove it"));
        }
        let condition =
            |source: &Option<Name>| source.as_ref().map(|source| self.condition(source)).transpose();
        Ok(Handoff {
            shadow: file.shadow,
            fixed: condition(&file.fixed)?,
            allowed_if: condition(&file.allowed_if)?,
            name_at_most: file.name_at_most.unwrap_or(STEPS_NAMED).max(1),
            problems,
            steps,
        })
    }

    pub fn triage(&self, file: &TriageFile) -> Result<Triage, FileError> {
        let question = |name: &Name| self.known("question", name, self.questions.keys());
        let category = question(&file.category)?;
        let QuestionKind::Choice { options } = &self.questions[&category].question.kind else {
            let error = self.error(&file.category, format!("`{category}` is not a choice"));
            return Err(error.with_help("its options select the playbook"));
        };
        let clarify = CLARIFY.to_owned();
        let mut playbooks = IndexMap::new();
        for (name, hint) in file.playbooks.get_ref() {
            playbooks.insert(self.known("option", name, options.keys().chain([&clarify]))?, hint.clone());
        }
        if let Some(uncovered) = options.keys().chain([&clarify]).find(|name| !playbooks.contains_key(*name))
        {
            let error =
                self.file.error(file.playbooks.span(), format!("there is no playbook for `{uncovered}`"));
            return Err(error.with_help("every option needs one, and so does `clarify`"));
        }
        let min_confidence = match &file.min_confidence {
            Some(given) if !(0.0..=1.0).contains(given.get_ref()) => {
                return Err(self.file.error(given.span(), "a confidence lies between 0 and 1"));
            }
            given => given.as_ref().map_or(MIN_CONFIDENCE, |given| *given.get_ref()),
        };
        let also = file.also.iter().map(question).collect::<Result<_, _>>()?;
        Ok(Triage { category, also, min_confidence, playbooks })
    }
}

fn problem_question(problems: &IndexMap<String, Problem>) -> PackQuestion {
    let described = problems.iter().map(|(name, problem)| (name.clone(), Some(problem.description.clone())));
    let mut options: IndexMap<_, _> = described.collect();
    // With no way to say "none of these", judges file everything somewhere, and confidently.
    options.entry("other".into()).or_insert(Some("The customer wants something else.".into()));
    PackQuestion {
        name: builtin::PROBLEM.into(),
        question: Question {
            instructions: "Which problem does the customer have?".into(),
            kind: QuestionKind::Choice { options },
        },
        bad_if: BadIf::Never,
        view: ViewSpec {
            kind: ViewKind::Opening,
            mentions: Vec::new(),
            within: None,
            last: None,
            records: Vec::new(),
            notes: Vec::new(),
            parts: Parts::Any,
        },
        required: true,
        policy: None,
        functions: Vec::new(),
    }
}
