use thinkgate_core::*;

use crate::support::*;

const DECLARATIONS: &str = "
[questions.kind]
type = 'choice'
ask = 'Which?'
view = 'opening'
options = { pay = 'Paying.', ask = 'Asking.' }
[triage]
category = 'kind'
playbooks = { pay = 'Take the payment.', ask = 'Answer.', clarify = 'Ask what they need.' }";

fn hint(answer: Result<f64, String>) -> String {
    let gate = Gate::new(pack(DECLARATIONS, ""), judged());
    let mut survey = gate.triage(&Talk::opening("I owe you something.").0).unwrap();
    survey
        .answer([answer.map(|pay| Answer::Choice([("pay".into(), pay), ("ask".into(), 1.0 - pay)].into()))]);
    gate.finish_triage(survey).unwrap().hint
}

#[test]
fn a_confident_choice_selects_its_playbook_and_anything_else_clarifies() {
    assert_eq!(hint(Ok(0.81)), "Take the payment.");
    assert_eq!(hint(Ok(0.79)), "Ask what they need.");
    assert_eq!(hint(Err("down".into())), "Ask what they need.");
}

#[test]
fn only_what_the_user_said_since_the_hold_can_take_a_request_back() {
    let gate = Gate::new(Pack::generic(), judged());
    let talk = Talk::opening("Pay.").agent("It awaits approval.");
    assert_eq!(gate.finish_taken_back(gate.taken_back(&talk.0, 1)), Ok(false));
    let mut survey = gate.taken_back(&talk.user("Forget it.").0, 1);
    assert!(survey.open_questions().iter().all(|query| query.view.to_string() == "Customer: Forget it."));
    survey.answer(survey.open_questions().iter().map(|_| Ok(Answer::Noul(0.99))));
    assert_eq!(gate.finish_taken_back(survey), Ok(true));
}
