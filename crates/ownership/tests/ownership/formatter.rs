//! A formatter that has read a file some edits ago, and writes it now.

use onepen_ownership::{Change, Event, Found};

use crate::{File, by, snapshot, text};

#[test]
fn each_edit_that_it_has_missed_is_put_back_and_no_line_is_doubled() {
    let line = |at: usize, value: &str| format!("const S{}_E{}: u32 = {value};\n", at % 4, at / 4);
    let respaced = |text: &str| text.replace("   ", " ").replace("  ", " ");
    for seed in 0..30 {
        let mut random = fastrand::Rng::with_seed(seed);
        let head = String::from_iter((0..48).map(|at| line(at, "0")));
        let (mut file, mut next) = (File::new(&head), [0, 1, 2, 3]);
        let (mut expected, mut read) = (head.clone(), head);
        while let Some(session) = random.choice(Vec::from_iter((0..4).filter(|it| next[*it] < 48)))
        {
            let at = next[session];
            next[session] += 4;
            let (old, new) = (line(at, "0"), line(at, &format!("  done({session},  {})", at / 4)));
            let edited = text(file.record.current()).replace(&old, &new);
            (file, expected) =
                (file.tool(&format!("s{session}"), edited), expected.replace(&old, &new));
            match random.usize(..6) {
                0 | 1 => read = text(file.record.current()),
                2 => {
                    let (change, to) = (file.change("formatter"), snapshot(respaced(&read)));
                    let guards = |work: &Change| !by("formatter")(work);
                    file.record.apply(Event::Found(Found {
                        guards: &guards,
                        restores: &|work| seed % 2 == 0 || !guards(work),
                        keeps_new_text: seed % 2 == 0,
                        ..Found::unguarded(&change, Some(&to))
                    }));
                    read = text(file.record.current());
                    assert_eq!(
                        respaced(&read),
                        respaced(&expected),
                        "seed {seed}, from\n{}",
                        text(Some(to))
                    );
                }
                _ => {}
            }
        }
    }
}
