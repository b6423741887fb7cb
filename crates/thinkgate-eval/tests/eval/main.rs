#![cfg(test)]

mod calibration;
mod cases;
mod logs;
mod mutants;
mod native;
mod replay;
mod reports;
mod statistics;
mod support;
