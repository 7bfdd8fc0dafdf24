//! One line of `onepen doctor`.

pub struct Finding {
    pub level: Level,
    pub topic: String,
    /// Whole sentences. Unless all is well, the last gives the next step.
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Fine,
    Warning,
    Problem,
}

impl Finding {
    pub fn fine(topic: impl Into<String>, text: impl Into<String>) -> Self {
        Self { level: Level::Fine, topic: topic.into(), text: text.into() }
    }

    /// onepen works, with a weaker promise than usual.
    pub fn warning(topic: impl Into<String>, text: impl Into<String>) -> Self {
        Self { level: Level::Warning, ..Self::fine(topic, text) }
    }

    /// Something does not work until a person acts.
    pub fn problem(topic: impl Into<String>, text: impl Into<String>) -> Self {
        Self { level: Level::Problem, ..Self::fine(topic, text) }
    }
}
