//! A host's name on the command line.

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use onepen_hosts::{HOSTS, Host, named};

/// Parses a host's name, and lists the names in help and completions.
pub fn host_parser() -> impl TypedValueParser<Value = &'static dyn Host> {
    let names = HOSTS.iter().map(|host| PossibleValue::new(host.name()).help(host.title()));
    PossibleValuesParser::new(names).try_map(|name| named(&name).ok_or("there is no such host"))
}
