#![cfg(test)]

mod benchmark;
mod comparisons;
mod live;
mod shop;
mod support;
