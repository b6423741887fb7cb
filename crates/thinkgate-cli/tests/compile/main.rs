//! Runs `thinkgate compile`. Only `recorded` holds a real model's replies; the others are scripted.

#![cfg(test)]

mod endpoint;
mod faults;
mod library;
mod recompiling;
mod recorded;
mod steps;
