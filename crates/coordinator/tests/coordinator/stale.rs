//! What a session may change, given what it was shown and what others have done since.

use onepen_protocol::{
    Code::*,
    change::{Action, Outcome},
};
use proptest::prelude::*;

use crate::world::*;

#[test]
fn an_edit_beside_anothers_lands_and_shows_their_change_once() {
    let world = World::with(&[("a", &lines(9))]);
    let (mut ann, mut bob) = (world.reader("ann", "a"), world.reader("bob", "a"));
    assert_eq!(bob.lands(edit("a", "line 4.", "bob's")), "");
    assert_says(
        &ann.lands(edit("a", "line 5.", "ann's")),
        &["bob changed a", "-line 4.", "+bob's"],
    );
    assert_eq!(ann.lands(edit("a", "line 9.", "last")), "");
    assert_eq!(
        world.text("a"),
        lines(9).replace("line 4.", "bob's").replace("line 5.", "ann's").replace("line 9.", "last")
    );
}

#[test]
fn an_edit_of_a_line_that_another_changed_is_refused_and_one_retry_lands() {
    let world = World::with(&[("a", "one\nx = 1; y = 1\nthree\n")]);
    let (mut ann, mut bob) = (world.reader("ann", "a"), world.reader("bob", "a"));
    bob.lands(edit("a", "x = 1", "x = 2"));
    assert_says(
        &ann.refused(VersionConflict, edit("a", "y = 1", "y = 3")),
        &["bob changed line 2 of a", "+x = 2; y = 1"],
    );
    ann.refused(VersionConflict, edit("a", "x = 1", "x = 3"));
    ann.lands(edit("a", "y = 1", "y = 3"));
    assert_eq!(world.text("a"), "one\nx = 2; y = 3\nthree\n");
}

#[test]
fn a_text_that_is_now_unique_in_another_place_is_not_the_one_that_was_meant() {
    let world = World::with(&[("a", &format!("stop()\n{}", lines(20)))]);
    let (mut ann, mut bob) = (world.reader("ann", "a"), world.reader("bob", "a"));
    bob.lands(write("a", &format!("{}stop()\n", lines(20))));
    ann.refused(VersionConflict, edit("a", "stop()", "go()"));
}

#[test]
fn a_text_that_has_become_unique_or_ambiguous_is_a_conflict() {
    for (before, after) in
        [("x\nmiddle\nx\n", "y\nmiddle\nx\n"), ("y\nmiddle\nx\n", "x\nmiddle\nx\n")]
    {
        let world = World::with(&[("a", before)]);
        let (mut ann, mut bob) = (world.reader("ann", "a"), world.reader("bob", "a"));
        bob.lands(write("a", after));
        ann.refused(VersionConflict, edit("a", "x", "z"));
        assert_eq!(world.text("a"), after);
    }
}

#[test]
fn replace_all_needs_every_match_shown_and_unchanged() {
    let all = || Action::Edit { path: path("a"), old: "old".into(), new: "new".into(), all: true };
    let text = format!("old\n{}old\n", lines(30));
    let world = World::with(&[("a", &text)]);
    let (mut ann, mut bob) = (world.agent("ann"), world.reader("bob", "a"));
    ann.read_lines("a", 1, Some(5)).unwrap();
    assert_says(&ann.refused(ReadRequired, all()), &["line 32", "32\told"]);
    bob.lands(edit("a", "line 15.", "old too"));
    ann.refused(VersionConflict, all());
    ann.lands(all());
    assert!(!world.text("a").contains("old"));
}

#[test]
fn an_unread_edit_or_patch_is_shown_its_lines_and_one_retry_lands() {
    let world = World::with(&[("a", &lines(40)), ("b", &lines(40))]);
    let mut ann = world.agent("ann");
    assert_says(&ann.refused(ReadRequired, edit("a", "line 7.", "7")), &["7\tline 7."]);
    ann.lands(edit("a", "line 7.", "7"));
    let both = || {
        patch("*** Update File: a\n@@\n-line 30.\n+30\n*** Update File: b\n@@\n line 2.\n+more\n")
    };
    assert_eq!(ann.change(both()).refusal.unwrap().code, ReadRequired);
    assert_eq!(ann.change(both()).outcome, Outcome::Applied);
    ann.refused(ReadRequired, write("a", "all mine\n"));
    ann.refused(ReadRequired, delete("b"));
}

#[test]
fn a_stale_patch_lands_unless_its_lines_have_changed() {
    let world = World::with(&[("a", &lines(20))]);
    let (mut ann, mut bob) = (world.reader("ann", "a"), world.reader("bob", "a"));
    bob.lands(edit("a", "line 3.\n", "three\nmore\n"));
    ann.refused(
        VersionConflict,
        patch("*** Update File: a\n@@\n line 2.\n-line 3.\n+3\n").remove(0),
    );
    ann.lands(patch("*** Update File: a\n@@\n line 14.\n-line 15.\n+15\n").remove(0));
    ann.refused(
        PatchPreconditionFailed,
        patch("*** Update File: a\n@@\n-line 99.\n+99\n").remove(0),
    );
    assert_eq!(
        world.text("a"),
        lines(20).replace("line 3.\n", "three\nmore\n").replace("line 15.", "15")
    );
}

#[test]
fn windows_of_one_version_add_up_to_a_view() {
    let world = World::with(&[("a", &lines(90))]);
    let mut ann = world.agent("ann");
    ann.read_lines("a", 1, Some(30)).unwrap();
    assert_says(&ann.refused(ReadRequired, write("a", "new\n")), &["lines 31 to 90"]);
    ann.lands(edit("a", "line 2.\n", ""));
    ann.read_lines("a", 30, None).unwrap();
    ann.lands(write("a", "new\n"));
}

#[test]
fn a_glance_at_a_file_that_another_has_changed_back_does_not_revive_the_older_view() {
    for edits_first in [false, true] {
        let world = World::with(&[("a", &lines(10))]);
        let (mut ann, mut bob) = (world.reader("ann", "a"), world.reader("bob", "a"));
        bob.lands(edit("a", "line 9.", "BUG"));
        ann.read_lines("a", 1, Some(5)).unwrap();
        ann.read_lines("a", 6, None).unwrap();
        bob.lands(edit("a", "BUG", "line 9."));
        ann.read_lines("a", 1, Some(2)).unwrap();
        if edits_first {
            ann.lands(edit("a", "line 1.", "1"));
        }
        let mine = lines(10).replace("line 1.", "first");
        ann.lands(write("a", &mine.replace("line 9.", "BUG")));
        assert_eq!(world.text("a"), mine);
    }
}

#[test]
fn of_two_earlier_views_the_one_that_was_last_seen_whole_counts() {
    let world = World::with(&[("a", &lines(10))]);
    let (mut ann, mut bob) = (world.reader("ann", "a"), world.reader("bob", "a"));
    bob.lands(edit("a", "line 9.", "BUG"));
    ann.read_lines("a", 1, Some(5)).unwrap();
    ann.read_lines("a", 6, None).unwrap();
    bob.lands(edit("a", "BUG", "line 9."));
    ann.read_lines("a", 1, Some(2)).unwrap();
    bob.lands(edit("a", "line 5.", "5"));
    let mine = lines(10).replace("line 1.", "first");
    ann.lands(write("a", &mine.replace("line 9.", "BUG")));
    assert_eq!(world.text("a"), mine.replace("line 5.", "5"));
}

#[test]
fn edits_of_a_large_file_do_not_push_out_a_view_that_history_lacks() {
    let large = format!("0\n{}", format!("{}\n", "x".repeat(999)).repeat(7_000));
    let world = World::with(&[("a", &lines(9)), ("large", &large)]);
    let (mut ann, mut bob) = (world.reader("ann", "a"), world.reader("bob", "a"));
    bob.lands(edit("a", "line 9.", "bob's"));
    ann.lands(write("a", &lines(9).replace("line 1.", "first")));
    bob.read("large").unwrap();
    for count in 0..4 {
        bob.lands(edit("large", &count.to_string(), &(count + 1).to_string()));
    }
    let mine = lines(9).replace("line 1.", "second");
    ann.lands(write("a", &mine));
    assert_eq!(world.text("a"), mine.replace("line 9.", "bob's"));
}

#[test]
fn line_numbers_from_before_anothers_change_choose_no_place() {
    let blocks: String = (1..=10).map(|number| format!("[s{number}]\noff\n")).collect();
    let world = World::with(&[("a", &format!("{blocks}end\ntail\n"))]);
    let (mut ann, mut bob) = (world.agent("ann"), world.reader("bob", "a"));
    ann.read_lines("a", 1, Some(21)).unwrap();
    bob.lands(edit("a", "[s1]\n", "[s0]\nnew\n[s1]\n"));
    ann.lands(edit("a", "end", "END"));
    let hunk = |hunk: &str| patch(&format!("*** Update File: a\n{hunk}")).remove(0);
    ann.refused(AmbiguousMatch, hunk("@@ -10 +10 @@\n-off\n+on\n"));
    ann.refused(PatchPreconditionFailed, hunk("@@ -10,0 +11 @@\n+more\n"));
    ann.lands(edit("a", "END", "end"));
    ann.read_lines("a", 11, Some(2)).unwrap();
    ann.lands(hunk("@@ -12 +12 @@\n-off\n+on\n"));
    assert_says(&world.text("a"), &["[s4]\noff\n[s5]\non\n"]);
}

#[test]
fn writes_keep_anothers_change_until_a_complete_read() {
    let world = World::with(&[("a", &lines(9))]);
    let (mut ann, mut bob) = (world.reader("ann", "a"), world.reader("bob", "a"));
    bob.lands(edit("a", "line 8.", "bob's"));
    let mut mine = lines(9).replace("line 1.", "first");
    assert_says(&ann.lands(write("a", &mine)), &["bob changed a", "+bob's"]);
    ann.lands(edit("a", "line 3.", "third"));
    mine = mine.replace("line 3.", "3rd");
    ann.lands(write("a", &mine));
    assert_eq!(world.text("a"), mine.replace("line 8.", "bob's"));
    ann.read("a").unwrap();
    ann.lands(write("a", &mine));
    assert_eq!(world.text("a"), mine);
}

#[test]
fn an_overlapping_write_is_refused_however_often_it_is_repeated() {
    let world = World::with(&[("a", "x = 1\n")]);
    let (mut ann, mut bob) = (world.reader("ann", "a"), world.reader("bob", "a"));
    bob.lands(write("a", "x = 2\n"));
    for _ in 0..3 {
        assert_says(&ann.refused(VersionConflict, write("a", "x = 3\n")), &["+x = 2"]);
    }
    assert_eq!(world.text("a"), "x = 2\n");
}

#[test]
fn another_file_under_the_same_name_must_be_read_again() {
    let world = World::with(&[("a", &lines(9))]);
    let mut ann = world.reader("ann", "a");
    world.save("a", "other\ntext\nline 5.\n");
    for action in [
        edit("a", "line 5.", "5"),
        edit("a", "line 5.", "5"),
        write("a", &lines(9)),
        delete("a"),
        rename("a", "b"),
    ] {
        assert_says(&ann.refused(VersionConflict, action), &["outside program replaced"]);
    }
    ann.read("a").unwrap();
    ann.lands(edit("a", "line 5.", "5"));
}

#[test]
fn a_file_that_is_gone_is_not_made_again_by_surprise() {
    let world = World::with(&[("a", "text\n")]);
    let (mut ann, mut bob) = (world.reader("ann", "a"), world.reader("bob", "a"));
    bob.lands(rename("a", "sub/b"));
    bob.lands(edit("sub/b", "text", "moved"));
    assert_says(&ann.refused(VersionConflict, write("a", "again\n")), &["bob renamed a to sub/b"]);
    assert_eq!(ann.read("a").unwrap_err().code, NotFound);
    ann.lands(write("a", "again\n"));
}

#[test]
fn deleting_anothers_fresh_work_takes_a_complete_read() {
    let world = World::with(&[]);
    let (mut ann, mut bob) = (world.agent("ann"), world.agent("bob"));
    bob.lands(write("a", &lines(9)));
    ann.read_lines("a", 1, Some(2)).unwrap();
    assert_says(&ann.refused(ReadRequired, delete("a")), &["lines 3 to 9", "bob"]);
    world.pass(3_601);
    ann.lands(delete("a"));
    assert!(!world.file("a").exists());
}

#[test]
fn without_merging_every_stale_call_is_a_conflict() {
    let world = World::configured("merge = false", &[("a", &lines(30))]);
    let (mut ann, mut bob) = (world.reader("ann", "a"), world.reader("bob", "a"));
    bob.lands(edit("a", "line 1.", "1"));
    for _ in 0..4 {
        ann.refused(VersionConflict, edit("a", "line 30.", "30"));
    }
    ann.refused(VersionConflict, write("a", &lines(31)));
    ann.read("a").unwrap();
    ann.lands(edit("a", "line 30.", "30"));
}

#[test]
fn an_ignored_files_lines_reach_no_other_session() {
    let world = World::with(&[(".env", "USER=me\nKEY=old\nPORT=1\n")]);
    let (mut ann, mut bob, mut cy) =
        (world.reader("ann", ".env"), world.reader("bob", ".env"), world.agent("cy"));
    bob.lands(edit(".env", "KEY=old", "KEY=hunter2"));
    let told = [
        ann.refused(VersionConflict, edit(".env", "KEY=old", "KEY=new")),
        ann.lands(edit(".env", "PORT=1", "PORT=2")),
        cy.refused(ReadRequired, edit(".env", "USER=me", "USER=cy")),
        cy.refused(NoMatch, edit(".env", "KEY=hunter3", "x")),
    ];
    assert!(!told.concat().contains("hunter2"), "{told:#?}");
}

#[test]
fn a_receipt_is_good_for_one_incarnation_and_cannot_be_widened() {
    let mut world = World::with(&[("a", &lines(9))]);
    let (ann, mut bob) = (world.reader("ann", "a"), world.agent("bob"));
    bob.receipts = ann.receipts.clone();
    bob.refused(ReadRequired, write("a", "stolen\n"));
    bob.read_lines("a", 1, Some(1)).unwrap();
    bob.receipts.last_mut().unwrap().ranges = ann.receipts[0].ranges.clone();
    bob.refused(ReadRequired, write("a", "forged\n"));
    world.restart();
    world.resume(&ann).unwrap().lands(write("a", "kept\n"));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: prop::test_runner::RngSeed::Fixed(2), ..ProptestConfig::default() })]

    /// Each session reads once, owns every third line, and then works from its own memory alone.
    #[test]
    fn sessions_that_change_only_their_own_lines_lose_nothing_and_are_never_refused(
        turns in prop::collection::vec((0..18usize, 0..3usize), 1..25),
        ending in prop::sample::select(vec!["\n", "\r\n"]),
    ) {
        let join = |slots: &[String]| slots.iter().enumerate().map(|(at, slot)| format!("{slot}\n{}", ["", "", "}\n\n", "", "}\n"][at % 5])).collect::<String>();
        let mut truth: Vec<_> = (0..18).map(|slot| format!("slot {slot} v0;")).collect();
        let world = World::with(&[("a", &join(&truth).replace('\n', ending))]);
        let mut agents = ["ann", "bob", "cy"].map(|name| (world.reader(name, "a"), truth.clone()));
        for (turn, (slot, how)) in turns.into_iter().enumerate() {
            let (agent, memory) = &mut agents[slot % 3];
            let old = std::mem::replace(&mut memory[slot], format!("slot {slot} v{};", turn + 1));
            truth[slot] = memory[slot].clone();
            agent.lands(match how {
                0 => edit("a", &old, &truth[slot]),
                1 => patch(&format!("*** Update File: a\n@@\n-{old}\n+{}\n", truth[slot])).remove(0),
                _ => write("a", &join(memory)),
            });
            prop_assert_eq!(world.text("a"), join(&truth).replace('\n', ending));
        }
    }
}
