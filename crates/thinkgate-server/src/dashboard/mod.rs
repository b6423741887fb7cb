//! The reviewers' pages.

use axum::Router;
use axum::response::{Html, IntoResponse, Response};

use crate::AppState;

/// Pages for a signed-in reviewer.
pub(crate) fn routes(_state: &AppState) -> Router<AppState> {
    Router::new()
}

/// What the login page needs, such as the style sheet.
pub(crate) fn public_routes() -> Router<AppState> {
    Router::new()
}

/// A form that posts `key` and `next` to `/login`.
pub(crate) fn login_page(_next: &str, _failed: bool) -> Response {
    Html(r#"<form method="post" action="/login"><label>Reviewer key <input type="password" name="key"></label></form>"#)
        .into_response()
}
