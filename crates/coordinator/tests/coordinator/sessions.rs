//! Names, incarnations, presence and mail.

use onepen_protocol::{
    Code::*,
    mail::SendMessage,
    session::{Heartbeat, ListSessions, ReleaseSession, Role, State, Who},
};

use crate::world::*;

fn conversation(id: &str) -> Who {
    Who { id: Some(id.into()), host: Some("dsh".into()), ..Who::default() }
}

#[test]
fn a_taken_name_gets_a_suffix_and_a_free_one_continues_its_session() {
    let world = World::with(&[]);
    let (first, second) = (world.agent("ann"), world.agent("ann"));
    assert_eq!((first.name(), second.name()), ("ann", "ann-2"));
    let session = first.welcome.session.clone();
    assert_eq!(
        world
            .hello(Role::For { who: Who { name: Some("ann".into()), ..Who::default() } })
            .unwrap()
            .welcome
            .session,
        session
    );
    drop(first);
    assert_eq!(world.agent("ann").welcome.session, session);
}

#[test]
fn a_newer_incarnation_keeps_the_name_and_ends_the_older_ones_authority() {
    let world = World::with(&[("a", "x\n")]);
    let mut older = world.join(conversation("c1"));
    older.read("a").unwrap();
    older.claim(&["a"]).unwrap();
    let mut newer = world.join(conversation("c1"));
    assert_eq!(newer.name(), older.name());
    assert_ne!(world.join(conversation("c2")).name(), older.name());
    let request = older.request(vec![write("a", "late\n")]);
    assert_eq!(older.call(request).unwrap_err().code, StaleInstance);
    assert_eq!(world.resume(&older).err().unwrap().code, StaleInstance);
    newer.receipts = older.receipts.clone();
    drop(older);
    newer.refused(ReadRequired, write("a", "inherited\n"));
    world.agent("bob").claim(&["a"]).unwrap();
    newer.call(ReleaseSession {}).unwrap();
    assert_eq!(world.resume(&newer).err().unwrap().code, StaleInstance);
}

#[test]
fn sessions_see_each_others_task_files_and_silence() {
    let world = World::with(&[]);
    let (mut ann, mut bob) = (world.agent("ann"), world.agent("bob"));
    ann.call(ListSessions { task: Some("the parser".into()) }).unwrap();
    ann.lands(write("a", ""));
    let mut seen = |seconds| {
        world.pass(seconds);
        bob.call(ListSessions::default()).unwrap().sessions.remove(0)
    };
    let running = seen(44);
    assert_eq!(
        (running.task.as_deref(), running.recent_files, running.state),
        (Some("the parser"), vec![path("a")], State::Running)
    );
    assert_eq!(seen(1).state, State::Offline);
    ann.call(Heartbeat {}).unwrap();
    assert_eq!(seen(0).state, State::Running);
}

#[test]
fn a_message_outlives_a_restart_and_a_retry_and_is_shown_once() {
    let mut world = World::with(&[]);
    let (mut ann, bob) = (world.agent("ann"), world.agent("bob"));
    let message = SendMessage { request_id: "m".into(), to: "all".into(), text: "hello".into() };
    for _ in 0..2 {
        assert_eq!(ann.call(message.clone()).unwrap().to, ["bob"]);
    }
    assert_eq!(
        ann.call(SendMessage { request_id: "n".into(), to: "cy".into(), ..message })
            .unwrap_err()
            .code,
        NotFound
    );
    world.restart();
    let mut bob = world.resume(&bob).unwrap();
    assert_eq!(bob.mail(), ["ann: hello"]);
    assert!(bob.mail().is_empty());
}

#[test]
fn a_reader_is_told_once_of_others_changes_and_of_a_new_branch() {
    let world = World::with(&[("a", "x\ny\n"), ("b", "x\n")]);
    let (mut ann, mut bob) = (world.reader("ann", "a"), world.reader("bob", "a"));
    bob.read("b").unwrap();
    for action in [edit("a", "x", "1"), edit("a", "y", "2"), edit("b", "x", "3")] {
        bob.lands(action);
    }
    assert!(bob.mail().is_empty());
    assert_eq!(ann.mail(), ["bob changed a since you read it."]);
    bob.lands(edit("a", "1", "4"));
    ann.read("a").unwrap();
    assert!(ann.mail().is_empty());
    *world.outside.branch.lock() = "topic".into();
    assert_says(&ann.mail().concat(), &["topic"]);
    assert!(ann.mail().is_empty());
}

#[test]
fn a_malformed_request_gets_its_error_and_the_connection_goes_on() {
    let world = World::with(&[("a", "x\n")]);
    let mut ann = world.agent("ann");
    for (line, code) in [
        (&b"{"[..], "INVALID_ARGUMENT"),
        (b"\xff", "INVALID_ARGUMENT"),
        (br#"{"method":"nothing","params":{}}"#, "INVALID_ARGUMENT"),
        (br#"{"method":"readFile","params":{"path":7}}"#, "INVALID_ARGUMENT"),
        (br#"{"method":"readFile","params":{"path":"a","more":1}}"#, "INVALID_ARGUMENT"),
        (br#"{"method":"readFile","params":{"path":"../a"}}"#, "PATH_NOT_ALLOWED"),
    ] {
        let reply: serde_json::Value =
            serde_json::from_slice(&ann.connection.answer(line)).unwrap();
        assert_eq!(reply["error"]["code"], code, "{reply}");
    }
    ann.read("a").unwrap();
    assert_eq!(world.coordinator.connect().call(Heartbeat {}).unwrap_err().code, InvalidArgument);
}

#[test]
fn the_manual_lists_every_method_that_is_served() {
    let manual = include_str!("../../../../docs/rpc.md");
    let mut missing = World::with(&[]).agent("ann").welcome.capabilities;
    missing.retain(|method| !manual.contains(&format!("| `{method}` |")));
    assert!(missing.is_empty(), "add a row to docs/rpc.md for each of {missing:?}");
}
