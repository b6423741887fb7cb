//! Whether the user has taken a request back since it was held for review.

use super::Gate;
use super::triage::Survey;
use crate::pack::builtin::TAKEN_BACK;
use crate::{Conversation, Message, Role};

impl Gate {
    /// Reads what the user has said from message `since` on. With no judge, or no word from the
    /// user, the survey has no open question.
    pub fn taken_back(&self, conversation: &Conversation, since: usize) -> Survey {
        let later = conversation.messages().iter().skip(since).filter(|message| message.role == Role::User);
        Survey::new(self, &later.cloned().collect::<Vec<Message>>().into(), [TAKEN_BACK].into_iter())
    }

    /// Fails with the cause if the judge could not say.
    pub fn finish_taken_back(&self, survey: Survey) -> Result<bool, String> {
        match survey.0.failed_checks().next() {
            Some(failed) => Err(failed.cause),
            None => Ok(survey.0.judged(TAKEN_BACK).is_some_and(|judged| judged.fired)),
        }
    }
}
