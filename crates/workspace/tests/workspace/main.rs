mod coordinator;
mod discovery;
mod git;
mod paths;
mod scratch;
mod settings;
mod state;
mod transport;
