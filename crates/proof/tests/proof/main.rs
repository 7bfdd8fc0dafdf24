mod cancel;
#[path = "../../../disk/tests/disk/contract.rs"]
mod contract;
mod crashes;
mod durable;
mod evidence;
mod faults;
mod fences;
mod fuzz;
mod journal;
mod races;
mod resolve;
mod sim_disk;
mod simulation;
mod support;
mod windows;
