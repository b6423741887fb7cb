//! A reviewer's session in a browser: a signed cookie, so that any replica can read it.

use axum::extract::{Query, State};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Router};
use http::{HeaderMap, StatusCode, header};
use jiff::Timestamp;
use serde::Deserialize;

use super::keys::{Holder, same};
use super::{Keys, Reviewer};
use crate::{AppState, dashboard};

const COOKIE: &str = "thinkgate_session";
const SESSION_SECONDS: i64 = 12 * 3600;

#[derive(Deserialize)]
struct Login {
    key: Option<String>,
    next: Option<String>,
}

pub(crate) fn routes() -> Router<AppState> {
    let by_link = async |State(state), Query(login)| sign_in(&state, login);
    let by_form = async |State(state), Form(login)| sign_in(&state, login);
    let sign_out = async |State(state)| with_cookie(&state, "", 0, "/login");
    Router::new().route("/login", get(by_link).post(by_form)).route("/logout", post(sign_out))
}

fn sign_in(state: &AppState, login: Login) -> Response {
    let next = login.next.as_deref().filter(|next| is_local(next)).unwrap_or("/");
    let Some(key) = login.key else { return dashboard::login_page(next, false) };
    let Some(holder) = state.keys.reviewer(key.trim()) else {
        return (StatusCode::UNAUTHORIZED, dashboard::login_page(next, true)).into_response();
    };
    let session = issue(holder, Timestamp::now().as_second() + SESSION_SECONDS);
    with_cookie(state, &session, SESSION_SECONDS, next)
}

/// Whether a browser would read it as a path on this server.
fn is_local(path: &str) -> bool {
    let plain = path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    plain && path.starts_with('/') && !path.starts_with("//")
}

fn with_cookie(state: &AppState, session: &str, seconds: i64, next: &str) -> Response {
    let secure = if state.base_url.scheme() == "https" { "; Secure" } else { "" };
    let cookie = format!("{COOKIE}={session}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
    ([(header::SET_COOKIE, cookie)], Redirect::to(next)).into_response()
}

fn issue(holder: &Holder, ends: i64) -> String {
    format!("{ends}.{}", holder.sign(&format!("session {ends}")))
}

pub(super) fn read(keys: &Keys, headers: &HeaderMap) -> Option<Reviewer> {
    let lines =
        headers.get_all(header::COOKIE).into_iter().filter_map(|line| str::from_utf8(line.as_bytes()).ok());
    let mut cookies = lines.flat_map(|line| line.split(';')).filter_map(|pair| pair.trim().split_once('='));
    let (_, session) = cookies.find(|(name, _)| *name == COOKIE)?;
    let ends = session.split_once('.')?.0.parse().ok().filter(|ends| *ends > Timestamp::now().as_second())?;
    let holder = keys.reviewers().iter().find(|holder| same(&issue(holder, ends), session))?;
    Some(Reviewer { name: holder.name.clone(), csrf: Some(holder.sign(&format!("csrf {ends}"))) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Secrets;

    #[test]
    fn a_session_ends_on_time_and_cannot_be_extended() {
        let reviewers = [("ada".to_owned(), "key".to_owned())].into();
        let keys = Keys::new(&Secrets { reviewers, ..Secrets::default() }).unwrap();
        let name = |session: String| {
            let cookie = format!("theme=dark; {COOKIE}={session}").parse().unwrap();
            read(&keys, &HeaderMap::from_iter([(header::COOKIE, cookie)])).map(|reviewer| reviewer.name)
        };
        let (holder, now) = (&keys.reviewers()[0], Timestamp::now().as_second());
        assert_eq!(name(issue(holder, now + 60)).as_deref(), Some("ada"));
        assert_eq!(name(issue(holder, now - 1)), None);
        assert_eq!(name(format!("9{}", issue(holder, now - 1))), None);
    }

    #[test]
    fn a_login_leads_only_to_this_server() {
        assert!(is_local("/reviews/rev_1?from=mail"));
        for elsewhere in ["//example.com", "/\\example.com", "/\t/example.com", "https://example.com", ""] {
            assert!(!is_local(elsewhere), "{elsewhere}");
        }
    }
}
