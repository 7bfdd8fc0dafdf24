//! One measured figure beside its target, as a row of a Markdown table.

use std::fmt;

pub const HEADING: &str =
    "| Work | onepen | Against | Result | Target | Met |\n|---|---|---|---|---|---|";

#[derive(Clone, Copy)]
pub enum Figure {
    Seconds(f64),
    PerSecond(f64),
    Bytes(f64),
    Count(f64),
}

#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
}

pub struct Row {
    pub work: String,
    pub figure: Figure,
    /// With this, the target is for the ratio of the two figures. Otherwise it is for the figure.
    pub against: Option<(&'static str, Figure)>,
    pub target: Option<Target>,
}

impl Figure {
    fn value(self) -> f64 {
        let (Self::Seconds(value)
        | Self::PerSecond(value)
        | Self::Bytes(value)
        | Self::Count(value)) = self;
        value
    }

    fn with(self, value: f64) -> Self {
        match self {
            Self::Seconds(_) => Self::Seconds(value),
            Self::PerSecond(_) => Self::PerSecond(value),
            Self::Bytes(_) => Self::Bytes(value),
            Self::Count(_) => Self::Count(value),
        }
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Seconds(value) if value < 0.01 => write!(f, "{:.2} ms", value * 1e3),
            Self::Seconds(value) if value < 1.0 => write!(f, "{:.0} ms", value * 1e3),
            Self::Seconds(value) => write!(f, "{value:.1} s"),
            Self::PerSecond(value) => write!(f, "{value:.0}/s"),
            Self::Bytes(value) => write!(f, "{:.1} MB", value / 1e6),
            Self::Count(value) => write!(f, "{value:.0}"),
        }
    }
}

impl Row {
    /// `value` is in the unit of `base`.
    pub fn ratio(
        work: impl Into<String>,
        value: f64,
        (name, base): (&'static str, Figure),
        target: Option<Target>,
    ) -> Self {
        Self { work: work.into(), figure: base.with(value), against: Some((name, base)), target }
    }

    /// A time that may be at most `most` times another.
    pub fn time(
        work: impl Into<String>,
        seconds: f64,
        (name, base): (&'static str, f64),
        most: f64,
    ) -> Self {
        Self::ratio(work, seconds, (name, Figure::Seconds(base)), Some(Target::AtMost(most)))
    }

    pub fn at_most(work: impl Into<String>, figure: Figure, most: f64) -> Self {
        Self { work: work.into(), figure, against: None, target: Some(Target::AtMost(most)) }
    }

    /// A figure with no target.
    pub fn plain(work: impl Into<String>, figure: Figure) -> Self {
        Self { work: work.into(), figure, against: None, target: None }
    }

    fn result(&self) -> f64 {
        self.figure.value() / self.against.map_or(1.0, |(_, base)| base.value())
    }

    /// How much of its allowance the figure takes: 1 is on the target, and more misses it.
    pub fn share_of_target(&self) -> Option<f64> {
        self.target.map(|target| match target {
            Target::AtMost(_) if self.figure.value() == 0.0 => 0.0,
            Target::AtMost(most) => self.result() / most,
            Target::AtLeast(least) => least / self.result(),
        })
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bound = |value: f64| {
            if self.against.is_some() {
                format!("{value}×")
            } else {
                self.figure.with(value).to_string()
            }
        };
        let target = match self.target {
            Some(Target::AtMost(most)) => format!("≤ {}", bound(most)),
            Some(Target::AtLeast(least)) => format!("≥ {}", bound(least)),
            None => String::new(),
        };
        let (against, result) = self.against.map_or_else(Default::default, |(name, base)| {
            (format!("{name}, {base}"), format!("{:.2}×", self.result()))
        });
        let met =
            self.share_of_target().map_or("", |share| if share <= 1.0 { "yes" } else { "**no**" });
        write!(f, "| {} | {} | {against} | {result} | {target} | {met} |", self.work, self.figure)
    }
}
