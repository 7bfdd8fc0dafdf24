//! Every scenario, crashed at every durable boundary and again at every step of its recovery.

use fastrand::Rng;
use onepen_proof::{Crashes, Flavour, Machine, Rig, Scenario, process::RealMachine};

use crate::support::binary;

fn assert_covers(crashes: Crashes, scenario: Scenario) {
    println!("{scenario:?}: {crashes}");
    assert!(crashes.cases > 20 && crashes.applied > 0 && crashes.undone > 0, "{crashes}");
    assert_eq!(crashes.frozen > 0, scenario == Scenario::Rename, "{crashes}");
}

fn kill_a_real_process(scenario: Scenario) {
    let mut crashes = Crashes::default();
    crashes.everywhere(scenario, || (RealMachine::new(binary(), &Scenario::before()), [false; 3]));
    assert_covers(crashes, scenario);
}

fn cut_simulated_power(scenario: Scenario) {
    let (mut crashes, mut rng) = (Crashes::default(), Rng::with_seed(1));
    for flavour in Flavour::ALL {
        crashes.everywhere(scenario, || {
            let rig = Rig::new(flavour, rng.u64(..), &Scenario::before());
            (rig, [rng.u8(..4) > 0, rng.bool(), true])
        });
    }
    assert_covers(crashes, scenario);
}

macro_rules! for_each_scenario {
    ($($name:ident: $scenario:ident,)*) => {$(
        mod $name {
            #[test]
            fn is_whole_or_absent_after_any_kill() {
                super::kill_a_real_process(super::Scenario::$scenario);
            }

            #[test]
            fn is_whole_or_absent_after_any_simulated_power_cut() {
                super::cut_simulated_power(super::Scenario::$scenario);
            }
        }
    )*};
}

for_each_scenario! {
    a_create: Create,
    a_replace: Replace,
    a_delete: Delete,
    a_rename: Rename,
    a_move_with_an_edit: MoveAndEdit,
    a_change_of_three_files: ThreeFiles,
}

#[test]
fn a_file_that_its_editor_never_flushed_is_whole_after_an_acknowledged_rename() {
    for seed in 0..8 {
        let mut rig = Rig::new(Flavour::Linux, seed, &Scenario::before());
        rig.disk.save_unflushed("src/a.txt", onepen_proof::scenario::OLD);
        Crashes::default().case(&mut rig, Scenario::Rename, [usize::MAX; 2], [true; 3]);
        assert_eq!(rig.files(), Scenario::Rename.after());
    }
}
