mod coordinator;
mod discovery;
mod git_beyond_wine;
mod paths;
mod scratch;
mod settings;
mod state;
mod transport;
