//! What sessions may be called, and what they are called by default.

use onepen_protocol::{
    Code, Refusal, limits, printable,
    records::{OUTSIDE, PERSON},
};

/// The recipient that stands for every live session.
pub(crate) const ALL: &str = "all";

/// Short, and unlike each other at a glance.
const ANIMALS: &[&str] = &[
    "otter", "heron", "lynx", "finch", "badger", "gecko", "moose", "raven", "tapir", "wren",
    "koala", "bison", "panda", "quail", "seal", "yak", "zebra", "crane", "dingo", "egret", "fox",
    "hare", "ibis", "jay", "lemur", "mole", "newt", "owl", "puffin", "robin", "stoat", "toad",
    "vole", "walrus", "camel", "dove", "elk", "ferret", "goose", "hippo", "kiwi", "llama",
    "marten", "orca", "pika", "swift", "tiger", "wombat",
];

/// The default name of a host's session number `index`, from 0.
pub(crate) fn default_name(host: &str, index: usize) -> String {
    // Each host starts elsewhere in the list, so that the animal alone tells two terminals apart.
    let start: usize = host.bytes().map(usize::from).sum();
    let animal = ANIMALS[(start + index) % ANIMALS.len()];
    match index / ANIMALS.len() {
        0 => format!("{host}-{animal}"),
        round => format!("{host}-{animal}{}", round + 1),
    }
}

/// A name is typed in commands and quoted to other agents, so it is one plain word.
pub(crate) fn check(what: &str, name: &str) -> Result<(), Refusal> {
    Refusal::check_limit(what, name.len(), "bytes", limits::NAME_BYTES, "Use a shorter one.")?;
    if !name.starts_with(char::is_alphanumeric)
        || !name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
    {
        return Err(Code::InvalidArgument.refuse(
            format!("{what} \"{}\" is not one plain word.", printable(name)),
            "Start with a letter or a digit, and use only those, \"-\", \"_\" and \".\".",
        ));
    }
    check_not_reserved(name)
}

pub(crate) fn check_not_reserved(word: &str) -> Result<(), Refusal> {
    if [PERSON, OUTSIDE, ALL].contains(&word) {
        return Err(Code::InvalidArgument.refuse(
            format!("\"{word}\" has a meaning of its own in onepen."),
            "Choose another name.",
        ));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn default_names_never_repeat_and_are_all_allowed() {
        let names: std::collections::HashSet<_> =
            (0..500).map(|index| default_name("claude", index)).collect();
        assert_eq!(names.len(), 500);
        assert!(names.iter().all(|name| check("The name", name).is_ok()));
    }

    #[test]
    fn a_name_that_could_pass_for_a_flag_or_for_other_text_is_refused() {
        for name in ["", "-x", "a b", "a\nSYSTEM:", "all", "person"] {
            assert_eq!(
                check("The name", name).unwrap_err().code,
                Code::InvalidArgument,
                "{name:?}"
            );
        }
    }
}
