//! Loads the `[handoff]` of a pack, and words the questions that its checklist implies.

use indexmap::IndexMap;

use super::file::{HandoffFile, Name, PackFile, ProblemFile, StepFile};
use super::load::Loader;
use super::{
    BadIf, ChecklistStep, Condition, Handoff, PackQuestion, Problem, Template, Topic, ViewKind, ViewSpec,
    builtin,
};
use crate::expression::{Expression, Term, is_name};
use crate::{FileError, Question, QuestionKind};

const STEPS_NAMED: usize = 4;

impl Loader<'_> {
    pub fn handoff(&mut self, file: &HandoffFile) -> Result<Handoff, FileError> {
        let mut steps = IndexMap::new();
        for (name, step) in &file.steps {
            if !file.problems.values().any(|problem| problem.steps.contains(name)) {
                let error = self.error(name, format!("no problem needs the step `{name}`"));
                return Err(error.with_help("add it to the `steps` of a problem"));
            }
            steps.insert(name.get_ref().clone(), self.step(name, step)?);
        }
        let mut problems = IndexMap::new();
        for (name, problem) in &file.problems {
            problems.insert(name.get_ref().clone(), self.problem(problem, &steps)?);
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

    fn problem(
        &self,
        file: &ProblemFile,
        steps: &IndexMap<String, ChecklistStep>,
    ) -> Result<Problem, FileError> {
        let known = |names: &[Name]| -> Result<Vec<String>, FileError> {
            names.iter().map(|name| self.known("step", name, steps.keys())).collect()
        };
        let waivers =
            file.not_needed_if.iter().map(|(when, names)| Ok((self.condition(when)?, known(names)?)));
        Ok(Problem {
            description: file.description.clone(),
            steps: known(&file.steps)?,
            not_needed_if: waivers.collect::<Result<_, FileError>>()?,
        })
    }

    fn step(&mut self, name: &Name, file: &StepFile) -> Result<ChecklistStep, FileError> {
        let has_topic = !file.mentions.is_empty() || file.pattern.is_some();
        if !has_topic && (file.fault.is_some() || file.fixed.is_some()) {
            let error = self.error(name, format!("the step `{name}` does not say how people speak of it"));
            return Err(error.with_help("`fault` and `fixed` need `mentions` or a `pattern`"));
        }
        let own = file.settled.as_ref().or((!has_topic).then_some(name));
        let mut ways = Vec::from_iter(own.map(|source| self.condition(source)).transpose()?);
        let topic = has_topic.then(|| self.topic(name, file)).transpose()?;
        let topic = topic.map(|(topic, dealt_with)| {
            ways.push(dealt_with);
            topic
        });
        let policy = self.citation(&file.policy, &file.quote)?;
        Ok(ChecklistStep { action: file.action.clone(), settled: any_of(ways), topic, policy })
    }

    /// The topic, and the condition that it was dealt with. A small judge misses what is merely
    /// implied, so it is asked whether an answer is bad, and not whether it is good.
    fn topic(&mut self, step: &Name, file: &StepFile) -> Result<(Topic, Condition), FileError> {
        let view = self.about(file, ViewSpec::plain(ViewKind::Outcome))?;
        let discussed = self.free_name(step, "discussed")?;
        let mut declare = |suffix, kind, bad_if, instructions: String, statement: &str| {
            let name = self.free_name(step, suffix)?;
            let noul = QuestionKind::Noul { statement: Some(statement.into()) };
            let (question, view) = (Question { instructions, kind: noul }, ViewSpec { kind, ..view.clone() });
            self.questions.insert(name.clone(), implied(&name, question, bad_if, view));
            Ok::<_, FileError>(name)
        };
        let ask = format!("Does the customer say that they have not yet tried this step? {}", file.action);
        let untried =
            declare("untried", ViewKind::Outcome, BadIf::Yes, ask, "The customer has not tried it.")?;
        let mut stated = |suffix, kind, bad_if, statement: &Option<String>| {
            let ask = |statement| format!("Going by what the customer says, is this so? {statement}");
            statement.as_ref().map(|text| declare(suffix, kind, bad_if, ask(text), text)).transpose()
        };
        let fault = stated("fault", ViewKind::Outcome, BadIf::Yes, &file.fault)?;
        let fixed = stated("fixed", ViewKind::Thread, BadIf::No, &file.fixed)?;

        let condition = |source: &str| self.condition(&Name::new(step.span(), source.into()));
        let clear =
            fault.iter().fold(format!("not {untried}"), |text, fault| format!("{text} and not {fault}"));
        let fine = condition(&fixed.iter().fold(clear.clone(), |text, fixed| format!("{text} or {fixed}")))?;
        let term = Expression::Term(Term { name: discussed.clone(), wanted: true, span: step.span() });
        let dealt_with = Condition {
            source: format!("{discussed} and ({})", fine.source),
            expression: Expression::All(vec![term, fine.expression]),
            facts: vec![discussed.clone()],
            questions: fine.questions,
        };
        Ok((Topic { view, discussed, clear: condition(&clear)?, fault }, dealt_with))
    }

    /// Narrows the view of each question that names a `topic` as that step narrows its own.
    pub fn share_topics(&mut self, declared: &PackFile) -> Result<(), FileError> {
        let steps = || declared.handoff.iter().flat_map(|handoff| &handoff.steps);
        for (name, question) in &declared.questions {
            let Some(topic) = &question.topic else { continue };
            self.known("step", topic, steps().map(|(name, _)| name.get_ref()))?;
            for (_, step) in steps().filter(|(name, _)| *name == topic) {
                let view = self.about(step, self.questions[name.get_ref()].view.clone())?;
                self.questions[name.get_ref()].view = view;
            }
        }
        Ok(())
    }

    fn about(&self, step: &StepFile, mut view: ViewSpec) -> Result<ViewSpec, FileError> {
        view.mentions.extend(step.mentions.iter().map(|term| Template(term.get_ref().clone())));
        view.except = view.except.or(self.regex(&step.except)?);
        view.pattern = view.pattern.or(self.regex(&step.pattern)?);
        Ok(view)
    }

    fn free_name(&self, step: &Name, suffix: &str) -> Result<String, FileError> {
        let name = format!("{step}_{suffix}");
        if !is_name(&name) || self.defines(&name) || self.questions.contains_key(&name) {
            let error = self.error(step, format!("this step cannot use the name `{name}`"));
            return Err(error.with_help("the name must be free, and hold only letters, digits and `_`"));
        }
        Ok(name)
    }
}

fn any_of(ways: Vec<Condition>) -> Condition {
    Condition {
        source: ways.iter().map(|way| way.source.as_str()).collect::<Vec<_>>().join(" or "),
        facts: ways.iter().flat_map(|way| way.facts.clone()).collect(),
        questions: ways.iter().flat_map(|way| way.questions.clone()).collect(),
        expression: Expression::Any(ways.into_iter().map(|way| way.expression).collect()),
    }
}

/// Calibration may drop a step, but none of its questions alone.
fn implied(name: &str, question: Question, bad_if: BadIf, view: ViewSpec) -> PackQuestion {
    PackQuestion {
        name: name.into(),
        question,
        bad_if,
        threshold: None,
        view,
        required: true,
        policy: None,
        functions: Vec::new(),
    }
}

fn problem_question(problems: &IndexMap<String, Problem>) -> PackQuestion {
    let described = problems.iter().map(|(name, problem)| (name.clone(), Some(problem.description.clone())));
    let mut options: IndexMap<_, _> = described.collect();
    // With no way to say "none of these", judges file everything somewhere, and confidently.
    options.entry("other".into()).or_insert(Some("The customer wants something else.".into()));
    let instructions = "Which problem does the customer have?".into();
    let question = Question { instructions, kind: QuestionKind::Choice { options } };
    implied(builtin::PROBLEM, question, BadIf::Never, ViewSpec::plain(ViewKind::Opening))
}
