//! What has a meaning of its own in a settings file.

pub const BOM: &str = "\u{feff}";

/// A member with this name is onepen's as a whole, so it is replaced and never merged.
pub const OURS: &str = "onepen";
