//! The setting type for cron schedules.

use std::fmt;

use croner::Cron;
use guru_schema::TimestampMicros;
use jiff::ZonedDateTime;
use serde::{Deserialize, Serialize};

/// A cron expression, evaluated in the local time zone.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct CronSchedule {
    text: String,
    cron: Box<Cron>,
}

impl CronSchedule {
    /// Returns the first matching time after now.
    pub fn find_next_occurrence(&self) -> Result<TimestampMicros, String> {
        let occurrence = self.cron.find_next_occurrence(&ZonedDateTime::now(), false);
        occurrence
            .map(|time| time.timestamp().into())
            .map_err(|_| format!("cron line `{self}` has no future occurrence"))
    }
}

impl TryFrom<String> for CronSchedule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let cron = text.parse().map_err(|error| {
            format!("`{text}` is not a cron line such as \"0 3 * * *\" (03:00 daily): {error}")
        })?;
        Ok(Self { text, cron: Box::new(cron) })
    }
}

impl From<CronSchedule> for String {
    fn from(schedule: CronSchedule) -> Self {
        schedule.text
    }
}

impl fmt::Display for CronSchedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
