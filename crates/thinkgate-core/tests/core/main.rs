#![cfg(test)]

mod conversation;
mod pack_errors;
mod progress;
mod records;
mod sandbox;
mod support;
mod triage;
mod views;
mod writes;
