use std::fs;

use onepen_git::Committed::{Absent, Bytes, Unknown};

use crate::{Scratch, path};

#[test]
fn committed_contents_follow_head() {
    let scratch = Scratch::new();
    let mut repository = scratch.repository();
    assert_eq!(repository.head().unwrap(), None);
    let odd = if cfg!(windows) { "dir/é file" } else { "dir/é\nfile " };
    for text in ["one", "two"] {
        scratch.write(odd, text);
        scratch.write("big", "more than ten bytes");
        let head = scratch.commit();
        assert_eq!(repository.head().unwrap().as_ref(), Some(&head));
        let mut objects = repository.objects(10);
        let found = ["big", odd, "none", "dir", "big/x"].map(|it| objects.stored(&head, &path(it)));
        assert_eq!(
            found.map(Result::unwrap),
            [Unknown, Bytes(text.into()), Absent, Absent, Absent]
        );
    }
}

#[test]
fn a_failure_is_gits_error_and_is_not_remembered() {
    let scratch = Scratch::new();
    scratch.write("a", "1");
    let (head, mut repository) = (scratch.commit(), scratch.repository());
    let mut objects = repository.objects(10);
    let config = fs::read(scratch.root().join(".git/config")).unwrap();
    scratch.write(".git/config", "[broken");
    for error in [repository.head().unwrap_err(), objects.stored(&head, &path("a")).unwrap_err()] {
        assert!(error.to_string().contains("bad config line"), "{error}");
    }
    scratch.write(".git/config", config);
    assert_eq!(repository.head().unwrap().as_ref(), Some(&head));
    assert_eq!(objects.stored(&head, &path("a")).unwrap(), Bytes("1".into()));
}

#[test]
fn a_lost_object_or_a_damaged_branch_is_no_absence() {
    let scratch = Scratch::new();
    scratch.write("a", "1");
    let (head, blob) = (scratch.commit(), scratch.git("rev-parse HEAD:a"));
    let objects = scratch.root().join(".git/objects");
    fs::rename(objects.join(&blob[..2]).join(&blob[2..]), objects.join("lost")).unwrap();
    let mut objects = scratch.repository().objects(10);
    assert!(objects.stored(&head, &path("a")).is_err());
    assert!(objects.stored(&"1".repeat(40), &path("a")).is_err());
    scratch.write(".git/refs/heads/main", "");
    assert!(scratch.repository().head().is_err());
}

#[test]
fn line_endings_are_converted_as_git_converts_them() {
    let scratch = Scratch::new();
    let texts = ["a\nb\n", "a\r\nb\r\n", "a\r\nb\n", "a\rb\n", "a\0\n", "\x01\n", "a\n\x1a"];
    let attributes =
        ["", "text", "-text", "text=auto", "eol=crlf", "text=auto eol=crlf", "crlf=input"];
    let files: Vec<_> = (0..attributes.len())
        .flat_map(|folder| (0..texts.len()).map(move |name| (format!("{folder}/{name}"), name)))
        .collect();
    scratch.git("config core.autocrlf false");
    files.iter().for_each(|(file, text)| scratch.write(file, texts[*text]));
    let head = scratch.commit();
    for (folder, attribute) in attributes.iter().enumerate() {
        scratch.write(&format!("{folder}/.gitattributes"), format!("* {attribute}\n"));
    }
    for (autocrlf, eol) in [("false", "lf"), ("false", "crlf"), ("yes", "lf"), ("input", "lf")] {
        scratch.git(&format!("config core.autocrlf {autocrlf}"));
        scratch.git(&format!("config core.eol {eol}"));
        files.iter().for_each(|(file, _)| fs::remove_file(scratch.root().join(file)).unwrap());
        scratch.git("checkout-index --all");
        let mut objects = scratch.repository().objects(100);
        for (file, _) in &files {
            let gits = Bytes(fs::read(scratch.root().join(file)).unwrap());
            assert_eq!(
                objects.checked_out(&head, &path(file)).unwrap(),
                gits,
                "{autocrlf} {eol} {file}"
            );
        }
        for text in texts {
            files.iter().for_each(|(file, _)| scratch.write(file, text));
            scratch.git("read-tree HEAD");
            scratch.git("add --update");
            let changed = scratch.git("diff --cached --name-only");
            for (file, _) in &files {
                let ours = objects.holds(&head, &path(file), text.as_bytes()).unwrap();
                assert_eq!(ours, Some(!changed.contains(file)), "{autocrlf} {eol} {file} {text:?}");
            }
        }
        scratch.git("read-tree HEAD");
    }
}

#[test]
fn a_filtered_file_is_known_from_the_index_and_its_filter_never_runs() {
    let scratch = Scratch::new();
    scratch.write(".gitattributes", "a filter=upper\n");
    scratch.user().ask(&["config", "filter.upper.clean", "touch ran; tr a-z A-Z"]).unwrap();
    scratch.git("config filter.upper.smudge touch${IFS}ran;cat");
    scratch.write("a", "one\n");
    let head = scratch.commit();
    fs::remove_file(scratch.root().join("ran")).unwrap();

    let (mut objects, a) = (scratch.repository().objects(100), path("a"));
    assert_eq!(objects.stored(&head, &a).unwrap(), Bytes("ONE\n".into()));
    assert_eq!(objects.checked_out(&head, &a).unwrap(), Unknown);
    assert_eq!(objects.holds(&head, &a, b"one\n").unwrap(), Some(true));
    assert_eq!(objects.holds(&head, &a, b"two\n").unwrap(), None);
    scratch.write("a", "three\n");
    assert_eq!(objects.holds(&head, &a, b"three\n").unwrap(), None);
    assert!(!scratch.root().join("ran").exists());
    scratch.git("add a");
    assert_eq!(objects.holds(&head, &a, b"three\n").unwrap(), Some(false));
}
