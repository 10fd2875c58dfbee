//! Unattended operation: plans, partial runs, audits, signals, exit codes and metrics.

mod audits;
mod clock;
mod exit_codes;
mod openlineage;
mod planning;
mod scheduling;
mod source_health;
