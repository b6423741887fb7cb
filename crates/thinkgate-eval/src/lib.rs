//! Replay, calibration, statistics and reports.
