#[path = "../../../disk/tests/disk/contract.rs"]
mod contract;
mod sim_disk;
