//! The audit log as lines that `replay` reads.

use futures::{Stream, TryStreamExt, stream};
use serde_json::{Value, json};
use thinkgate_store::{LogFilter, Paging, Store, StoreError, Trace};

use super::redact::Redactor;
use super::{AuditOptions, view};

/// One decision as an episode: `id`, `messages`, `tools`, `context` and `now`, then all that was
/// recorded about it.
pub fn export_line(trace: &Trace, options: &AuditOptions) -> Value {
    let Trace { entry, inputs, reviews } = trace;
    let reviews = reviews.iter().map(|(review, events)| {
        let mut events = events.clone();
        let reasons = events.iter_mut().flat_map(|event| &mut event.reason);
        let mut line = json!(view(&Redactor::new(options).review(review, reasons)));
        line["history"] = json!(events);
        line
    });
    let mut line = json!(entry);
    line["outcome"] = json!(entry.outcome());
    line["reviews"] = reviews.collect();
    line["messages"] = json!(inputs.conversation);
    line["tools"] =
        inputs.tools.as_deref().and_then(|tools| serde_json::from_str(tools).ok()).unwrap_or_default();
    line
}

/// Every matching decision, oldest first, in constant memory.
pub fn exported(
    store: Store,
    filter: LogFilter,
    options: AuditOptions,
) -> impl Stream<Item = Result<Value, StoreError>> + Send + 'static {
    let first = Paging { cursor: None, limit: 200, oldest_first: true };
    let pages = stream::try_unfold((store.clone(), filter, Some(first)), async |(store, filter, paging)| {
        let Some(paging) = paging else { return Ok::<_, StoreError>(None) };
        let page = store.decisions(&filter, &paging).await?;
        let following = page.next.map(|cursor| Paging { cursor: Some(cursor), ..paging });
        Ok(Some((stream::iter(page.items.into_iter().map(Ok)), (store, filter, following))))
    });
    pages
        .try_flatten()
        .try_filter_map(move |summary| {
            let store = store.clone();
            async move { store.trace(&summary.id).await }
        })
        .map_ok(move |trace| export_line(&trace, &options))
}
