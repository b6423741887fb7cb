//! Health, metrics, the API's description and the pack in force.

use axum::Json;
use axum::extract::State;
use axum::response::IntoResponse;
use http::{StatusCode, header};
use serde_json::{Value, json};
use thinkgate::Identity;

use crate::{ApiError, AppState};

pub(super) async fn health(State(state): State<AppState>) -> Result<Json<Value>, ApiError> {
    state.service.store().health().await?;
    Ok(Json(json!({"status": "ok"})))
}

pub(super) async fn openapi() -> impl IntoResponse {
    ([(header::CONTENT_TYPE, "application/json")], include_str!("openapi.json"))
}

pub(super) async fn metrics(State(state): State<AppState>) -> Result<impl IntoResponse, StatusCode> {
    let text =
        state.metrics.render(state.service.store()).await.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}

pub(super) async fn pack(State(state): State<AppState>) -> Json<Identity> {
    Json(state.service.identity())
}

pub(super) async fn reload(State(state): State<AppState>) -> Result<Json<Identity>, ApiError> {
    state.reload_pack().await.map_err(|cause| {
        ApiError::new(StatusCode::UNPROCESSABLE_ENTITY, "broken_pack", format!("kept the old pack: {cause}"))
    })?;
    Ok(Json(state.service.identity()))
}
