//! The embedded judge's neural network.
