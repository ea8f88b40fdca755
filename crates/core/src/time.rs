//! Instants and lengths of time, in whole milliseconds. Arithmetic saturates, so no input overflows.

use std::{fmt, ops, str::FromStr, time::Duration};

use serde::{Deserialize, Serialize, de};

/// Milliseconds since the Unix epoch.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(pub i64);

impl Timestamp {
    pub fn to_jiff(self) -> jiff::Timestamp {
        jiff::Timestamp::from_millisecond(self.0).unwrap_or(jiff::Timestamp::MAX)
    }
}

impl From<jiff::Timestamp> for Timestamp {
    fn from(time: jiff::Timestamp) -> Self {
        Self(time.as_millisecond())
    }
}

impl FromStr for Timestamp {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let expected = "must be an RFC 3339 time with an offset, such as 2027-01-08T17:00:00+01:00";
        text.parse::<jiff::Timestamp>().ok().filter(|_| is_rfc_3339(text)).map(Self::from).ok_or(expected.into())
    }
}

/// The library also reads many other forms of ISO 8601, which a receiver might not.
fn is_rfc_3339(text: &str) -> bool {
    let form = text.to_uppercase().replace(|c: char| c.is_ascii_digit(), "0");
    let Some(rest) = form.strip_prefix("0000-00-00T00:00:00") else { return false };
    let offset = rest.strip_prefix(".0").map_or(rest, |fraction| fraction.trim_start_matches('0'));
    matches!(offset, "Z" | "+00:00" | "-00:00")
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_jiff().fmt(f)
    }
}

/// A length of time: milliseconds in storage, and text such as `"90s"` or `"1h 30m"` in the configuration.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Period(pub i64);

impl Period {
    pub const ZERO: Self = Self(0);

    pub const fn seconds(count: i64) -> Self {
        Self(count.saturating_mul(1000))
    }

    pub const fn minutes(count: i64) -> Self {
        Self::seconds(count * 60)
    }

    pub const fn hours(count: i64) -> Self {
        Self::minutes(count * 60)
    }

    pub const fn days(count: i64) -> Self {
        Self::hours(count * 24)
    }

    /// A negative period becomes zero.
    pub const fn to_duration(self) -> Duration {
        Duration::from_millis(if self.0 < 0 { 0 } else { self.0.unsigned_abs() })
    }

    /// Reads a setting. A bare number is refused, because its unit would be a guess.
    pub fn setting<'de, D: de::Deserializer<'de>>(deserializer: D) -> Result<Option<Self>, D::Error> {
        let text = String::deserialize(deserializer).map_err(|_| de::Error::custom(EXPECTED))?;
        text.parse().map(Some).map_err(de::Error::custom)
    }
}

const EXPECTED: &str =
    r#"expected a length of time of up to ten years, in quotes, such as "30s", "15m", "24h" or "7d""#;

impl FromStr for Period {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let span = text.trim().to_lowercase().parse::<jiff::Span>();
        let exact = span.and_then(|span| span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()));
        let millis = exact.ok().and_then(|exact| i64::try_from(exact.as_millis()).ok());
        millis.map(Self).filter(|period| (Self::ZERO..=Self::days(3660)).contains(period)).ok_or(EXPECTED.into())
    }
}

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: de::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        i64::deserialize(deserializer).map(Self)
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#}", jiff::SignedDuration::from_millis(self.0))
    }
}

impl ops::Add<Period> for Timestamp {
    type Output = Self;

    fn add(self, period: Period) -> Self {
        Self(self.0.saturating_add(period.0))
    }
}

impl ops::Sub<Period> for Timestamp {
    type Output = Self;

    fn sub(self, period: Period) -> Self {
        Self(self.0.saturating_sub(period.0))
    }
}

impl ops::Sub for Timestamp {
    type Output = Period;

    fn sub(self, earlier: Self) -> Period {
        Period(self.0.saturating_sub(earlier.0))
    }
}
