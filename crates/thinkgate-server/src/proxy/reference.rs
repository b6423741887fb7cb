//! Telling conversations apart when the caller does not name them. The held notice ends in an
//! unguessable reference, which comes back in the client's history.

use thinkgate::service::{Service, Thread};
use thinkgate::store::{Review, StoreError};
use thinkgate::{Message, Role, text};

use super::caller::Caller;

const OPENING: &str = "(Reference: ";
/// A history holds one real reference. This bounds the look-ups for one that holds made-up ones.
const MOST_TRIED: usize = 8;

pub(super) fn notice_with_reference(notice: &str, thread: &Thread) -> String {
    format!("{notice} {OPENING}{})", thread.id())
}

/// A conversation with a new reference, which is kept only if a review opens in it.
pub(super) fn fresh(caller: &Caller, messages: &[Message]) -> Thread {
    bound(Thread::fresh(&caller.agent), caller, messages)
}

/// The conversation whose reference was issued after `before`.
pub(super) fn issued(caller: &Caller, reference: &str, before: &[Message]) -> Option<Thread> {
    Some(bound(Thread::named(&caller.agent, reference).ok()?, caller, before))
}

/// A reference counts only after the very words that the user had said when it was issued, so one
/// that leaks is of no use to another customer, even if they get the agent to repeat it.
fn bound(thread: Thread, caller: &Caller, before: &[Message]) -> Thread {
    let said =
        before.iter().filter(|message| message.role == Role::User).map(|message| message.text.as_str());
    thread.scoped(&caller.scope).scoped(&text::digest(said))
}

/// The conversation that a reference in the history stands for, with its reviews.
pub(super) async fn find(
    service: &Service,
    caller: &Caller,
    messages: &[Message],
) -> Result<Option<(Thread, Vec<Review>)>, StoreError> {
    let notices = messages.iter().enumerate().filter(|(_, message)| message.role == Role::Assistant);
    let threads = notices.filter_map(|(position, message)| {
        let (reference, _) = message.text.rsplit_once(OPENING)?.1.split_once(')')?;
        issued(caller, reference.starts_with("conv_").then_some(reference)?, &messages[..position])
    });
    for thread in threads.take(MOST_TRIED).collect::<Vec<_>>() {
        let reviews = service.reviews_of(&thread).await?;
        if !reviews.is_empty() {
            return Ok(Some((thread, reviews)));
        }
    }
    Ok(None)
}
