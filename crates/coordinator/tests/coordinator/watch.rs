//! What a person who watches is told.

use onepen_protocol::{
    Code,
    mail::SendMessage,
    records::ListEvents,
    session::Role,
    watch::{GetLatest, ListMessages},
};

use crate::world::*;

fn send(from: &mut Agent, to: &str, text: &str) {
    from.call(SendMessage { request_id: text.into(), to: to.into(), text: text.into() }).unwrap();
}

#[test]
fn latest_moves_with_each_change_and_each_message_sent_or_shown_and_with_nothing_else() {
    let world = World::with(&[]);
    let (mut ann, mut person) = (world.agent("ann"), world.hello(Role::Person).unwrap());
    let start = person.call(GetLatest {}).unwrap();
    ann.claim(&["a"]).unwrap();
    assert_eq!(person.call(GetLatest {}).unwrap(), start);

    ann.lands(write("a", ""));
    let changed = person.call(GetLatest {}).unwrap();
    let events = person.call(ListEvents { after: start.event }).unwrap().events;
    assert_eq!(events.iter().map(|event| event.id).collect::<Vec<_>>(), [changed.event]);

    send(&mut person, "ann", "hello");
    let sent = person.call(GetLatest {}).unwrap();
    ann.mail();
    let shown = person.call(GetLatest {}).unwrap();
    assert!(changed.mail < sent.mail && sent.mail < shown.mail, "{changed:?} {sent:?} {shown:?}");
}

#[test]
fn a_person_lists_each_message_once_with_who_has_yet_to_see_it_and_a_session_may_not() {
    let world = World::with(&[]);
    let [mut ann, mut bob, _cy] = ["ann", "bob", "cy"].map(|name| world.agent(name));
    let mut person = world.hello(Role::Person).unwrap();
    send(&mut ann, "all", "first");
    bob.mail();
    send(&mut person, "ann", "second");

    let mut page = |before| {
        let mut found = person.call(ListMessages { before, limit: Some(1) }).unwrap().messages;
        found.iter_mut().for_each(|message| message.to.sort());
        found
            .pop()
            .map(|it| (it.id, format!("{} {:?} {:?} {}", it.from, it.to, it.unread, it.text)))
    };
    let (newest, shown) = page(Some(u64::MAX)).unwrap();
    assert_eq!(shown, r#"person ["ann"] ["ann"] second"#);
    let (oldest, shown) = page(Some(newest)).unwrap();
    assert_eq!(shown, r#"ann ["bob", "cy"] ["cy"] first"#);
    assert_eq!(page(Some(oldest)), None);
    assert_eq!(bob.call(ListMessages::default()).unwrap_err().code, Code::PermissionDenied);
}
