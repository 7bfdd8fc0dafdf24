//! A few seeds of the simulation. The suite `simulation` and `cargo xtask soak` run many.

use onepen_proof::{Tally, simulate};

#[test]
fn a_seed_replays_its_run_exactly() {
    let run = |seed| {
        let mut tally = Tally::default();
        (simulate(seed, &mut tally), tally)
    };
    assert_eq!(run(1), run(1));
    assert_ne!(run(1), run(4));
}

#[test]
fn a_dozen_runs_meet_every_kind_of_trouble_and_break_no_promise() {
    let mut tally = Tally::default();
    (0..12).for_each(|seed| drop(simulate(seed, &mut tally)));
    let Tally { applied, rejected, faults, kills, cuts, saves_in_flight, .. } = tally;
    assert!(applied > 300 && rejected > 300, "{tally}");
    assert!([faults, kills, cuts, saves_in_flight].iter().all(|met| *met > 0), "{tally}");
}

#[test]
fn every_line_keeps_its_owner_through_commands_put_backs_commits_and_undos() {
    let mut tally = onepen_proof::WorkTally::new();
    let seeds = std::env::var("ONEPEN_TEST_SEEDS").map_or(12, |count| count.parse().unwrap());
    (0..seeds).for_each(|seed| onepen_proof::simulate_work(seed, &mut tally));
    for kind in [
        "put-backs",
        "commits",
        "refused commits",
        "commits taken back",
        "undone undos",
        "adoptions",
        "power cuts",
    ] {
        assert!(tally.get(kind) > Some(&5), "{tally:?}");
    }
}
