//! MCP's conventions, and input that breaks them.

use insta::assert_snapshot;
use onepen_protocol::limits::{CHANGE_FILES, FRAME_BYTES};
use onepen_testkit::Mcp;
use serde_json::{Value, json};

use crate::scratch;

fn next_error(agent: &mut Mcp) -> String {
    let response = agent.receive(|message| message.get("error").is_some());
    format!("id {}: {} {}", response["id"], response["error"]["code"], response["error"]["message"])
}

#[test]
fn the_tools_are_annotated_and_together_take_under_seven_kilobytes() {
    let tree = scratch();
    let mut ann = Mcp::spawn(tree.command(&["mcp"]));
    assert_eq!(ann.initialize(json!({}))["instructions"], onepen_client::INSTRUCTIONS);
    let tools = ann.request("tools/list", json!({}))["result"]["tools"].take();
    assert!(tools.to_string().len() < 7_000, "{} bytes", tools.to_string().len());
    let hinted = |hint: &str| {
        let tools =
            tools.as_array().unwrap().iter().filter(|tool| tool["annotations"][hint] == true);
        tools.map(|tool| tool["name"].as_str().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(hinted("readOnlyHint"), ["read", "diff", "sessions", "mutation_status"]);
    assert_eq!(hinted("destructiveHint"), ["write", "edit", "apply_patch", "rename", "delete"]);
}

#[test]
fn a_line_that_is_no_request_gets_an_error_and_the_server_goes_on() {
    let tree = scratch();
    let mut ann = Mcp::spawn(tree.command(&["mcp"]));
    ann.send_raw("nonsense\n\r\n{\"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\n");
    let mut errors = vec![next_error(&mut ann)];
    ann.initialize(json!({}));
    let lines: [&[u8]; 5] = [
        b"\xff\xfe",
        b"[1, 2]",
        br#"{"jsonrpc":"2.0","id":"cut","method":"tools/call","params":{"na"#,
        br#"{"method":"tools/call","params":{"name":"\ud800","id":0},"jsonrpc":"2.0","id":70}"#,
        br#"{"jsonrpc":"2.0","id":71,"method":"tools/call","params":{"name":"read","arguments":5}}"#,
    ];
    for line in lines {
        ann.send_raw([line, b"\n"].concat());
        errors.push(next_error(&mut ann));
    }
    assert_snapshot!(errors.join("\n"), @r#"
    id null: -32700 "INVALID_ARGUMENT: The line is not a JSON-RPC message: expected ident at line 1 column 2. Send one JSON object a line."
    id null: -32700 "INVALID_ARGUMENT: The line is not a JSON-RPC message: expected value at line 1 column 1. Send one JSON object a line."
    id null: -32600 "INVALID_ARGUMENT: The line is not a JSON-RPC message: unrecognized JSON-RPC message. Send one JSON object a line."
    id "cut": -32700 "INVALID_ARGUMENT: The line is not a JSON-RPC message: EOF while parsing a string at line 1 column 63. Send one JSON object a line."
    id 70: -32700 "INVALID_ARGUMENT: The line is not a JSON-RPC message: unexpected end of hex escape at line 1 column 48. Send one JSON object a line."
    id 71: -32602 "invalid parameters for tools/call"
    "#);
    ann.write("a.txt", "still here\n").ok();
}

#[test]
fn wrong_arguments_are_named_with_the_right_ones() {
    let tree = scratch();
    let mut ann = tree.mcp("ann");
    let calls = [
        ("read", json!({"file_path": 7})),
        ("read", json!({"file_path": "a", "offset": -1})),
        ("write", json!({"path": "a", "content": ""})),
        ("edit", json!({"file_path": "a", "old_string": "x", "new_string": null})),
        ("claim_files", json!({"paths": "a"})),
        ("claim_files", json!({"paths": []})),
        ("apply_patch", json!({"patch": "please fix it"})),
    ];
    let refusals =
        calls.map(|(tool, arguments)| ann.call(tool, arguments).refused("INVALID_ARGUMENT"));
    assert_snapshot!(refusals.join("\n"), @r#"
    INVALID_ARGUMENT: The arguments of `read` are wrong: file_path: invalid type: integer `7`, expected a string. Call it as read(file_path, offset?, limit?, byte_range?).
    INVALID_ARGUMENT: The arguments of `read` are wrong: offset: invalid value: integer `-1`, expected a whole number, 0 or more. Call it as read(file_path, offset?, limit?, byte_range?).
    INVALID_ARGUMENT: The arguments of `write` are wrong: path: unknown field `path`, expected `file_path` or `content`. Nothing was written. Call it as write(file_path, content).
    INVALID_ARGUMENT: `edit` takes either `old_string` and `new_string`, or a list of `edits`. Nothing was written. Call it as edit(file_path, old_string, new_string, replace_all?), or as edit(file_path, edits: [{old_string, new_string, replace_all?}]).
    INVALID_ARGUMENT: The arguments of `claim_files` are wrong: paths: invalid type: string "a", expected a list. Call it as claim_files(paths, reason?, ttl_seconds?).
    INVALID_ARGUMENT: No path was named. Name the files or folders to claim.
    INVALID_ARGUMENT: The patch names no file. Nothing was written. Send a unified diff, or "*** Begin Patch", "*** Update File: PATH", its hunks and "*** End Patch".
    "#);
    ann.call("sessions", json!({"task": null})).ok();
}

#[test]
fn a_number_may_be_spelled_as_a_float() {
    let tree = scratch();
    tree.write("a.txt", "one\ntwo\n");
    let mut ann = tree.mcp("ann");
    let read = |offset: f64| json!({"file_path": "a.txt", "offset": offset, "limit": 1e30});
    assert!(ann.call("read", read(2.0)).ok().starts_with("2\ttwo"));
    ann.call("read", read(1.5)).refused("INVALID_ARGUMENT");
    assert!(ann.call("wait", json!({"timeout_seconds": 0.1})).ok().contains("after 0.1 s"));
    ann.call("wait", json!({"timeout_seconds": -1})).refused("INVALID_ARGUMENT");
}

#[test]
fn an_oversized_line_is_refused_before_its_end_and_under_its_id() {
    let tree = scratch();
    let mut ann = tree.mcp("ann");
    ann.send_raw(r#"{"method":"tools/call","params":{"name":"write","arguments":{"content":""#);
    ann.send_raw(vec![b'x'; FRAME_BYTES]);
    assert!(next_error(&mut ann).starts_with("id null: -32600 \"TOO_LARGE: "));
    ann.send_raw("\"}},\"jsonrpc\":\"2.0\",\"id\":99}\n");
    assert!(next_error(&mut ann).starts_with("id 99: -32600 \"TOO_LARGE: "));
    ann.write("a.txt", "still here\n").ok();
}

#[test]
fn a_call_past_a_limit_is_refused_with_both_numbers() {
    let tree = scratch();
    let mut ann = tree.mcp("ann");
    let names: Vec<_> = (0..=CHANGE_FILES).map(|number| number.to_string()).collect();
    let adds: String = names.iter().map(|name| format!("*** Add File: {name}\n+x\n")).collect();
    let calls = [
        ("apply_patch", json!({"patch": format!("*** Begin Patch\n{adds}*** End Patch\n")})),
        ("claim_files", json!({"paths": names})),
        ("claim_files", json!({"paths": ["a"], "ttl_seconds": 7_200})),
        ("wait", json!({"timeout_seconds": 7_200})),
    ];
    assert_snapshot!(calls.map(|(tool, arguments)| ann.call(tool, arguments).refused("TOO_LARGE")).join("\n"), @"
    TOO_LARGE: The patch has 1001 files; the limit is 1000. Nothing was written. Split it.
    TOO_LARGE: The call has 1001 paths; the limit is 1000. Name their folder instead.
    TOO_LARGE: The claim's time to live has 7200 seconds; the limit is 3600. Ask for less: it is renewed while you work.
    TOO_LARGE: The wait has 7200 seconds; the limit is 3600. Wait several times.
    ");
}

#[test]
fn a_server_that_starts_in_no_workspace_works_in_the_clients_root() {
    let tree = onepen_testkit::Scratch::at(crate::ONEPEN, "my projects");
    let mut command = tree.command(&["mcp"]);
    command.current_dir(tree.home());
    let mut ann = Mcp::spawn(command);
    ann.initialize(json!({"roots": {}}));
    let asked = ann.receive(|message| message["method"] == "roots/list");
    let path = tree.root().to_string_lossy().replace('\\', "/").replace(' ', "%20");
    let roots = json!({"roots": [{"uri": format!("file:///{}", path.trim_start_matches('/'))}]});
    ann.send_raw(format!("{}\n", json!({"jsonrpc": "2.0", "id": asked["id"], "result": roots})));
    ann.write("a.txt", "rooted\n").ok();
    assert_eq!(tree.read("a.txt"), "rooted\n");
}

#[test]
fn a_client_of_the_stateless_protocol_needs_no_handshake() {
    let tree = scratch();
    let mut ann = Mcp::spawn(tree.command(&["mcp"]));
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientInfo": {"name": "modern", "version": "1"},
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let discovered = ann.request("server/discover", json!({"_meta": meta}));
    assert_ne!(discovered["result"]["capabilities"]["tools"], Value::Null, "{discovered}");
    let ids = ann.send_all([("tools/call", json!({"name": "sessions", "_meta": meta}))]);
    assert!(ann.finish(ids[0]).ok().starts_with("modern-"));
}

#[test]
fn a_cancel_that_follows_a_finished_call_undoes_nothing() {
    let tree = scratch();
    tree.write("a.txt", "old\n");
    let mut ann = tree.mcp("ann");
    let id = ann.begin("read", json!({"file_path": "a.txt"}));
    ann.finish(id).ok();
    ann.notify("notifications/cancelled", json!({"requestId": id}));
    ann.write("a.txt", "new\n").ok();
}

#[test]
fn a_call_sent_just_before_the_end_of_input_is_still_answered() {
    let tree = scratch();
    let mut ann = tree.mcp("ann");
    let id = ann.begin("write", json!({"file_path": "a.txt", "content": "last\n"}));
    assert!(ann.close().success());
    ann.finish(id).ok();
    assert_eq!(tree.read("a.txt"), "last\n");
}

#[test]
fn an_unknown_tool_is_an_error_of_the_protocol() {
    let tree = scratch();
    let mut ann = tree.mcp("ann");
    ann.begin("grep", json!({}));
    assert!(next_error(&mut ann).contains(": -32602 \"There is no such tool. Use one of read, "));
}

#[test]
fn a_batch_gets_one_list_of_replies_in_the_version_that_has_batches() {
    let tree = scratch();
    tree.write("a.txt", "old\n");
    let mut ann = Mcp::spawn(tree.command(&["mcp"]));
    let client = json!({"name": "test", "version": "1"});
    let hello = json!({"protocolVersion": "2025-03-26", "capabilities": {}, "clientInfo": client});
    assert_eq!(ann.request("initialize", hello)["result"]["protocolVersion"], "2025-03-26");
    let call = |id: u64, name: &str, arguments: Value| {
        let params = json!({"name": name, "arguments": arguments});
        json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params})
    };
    let batch = json!([
        call(91, "read", json!({"file_path": "a.txt"})),
        call(92, "grep", json!({})),
        call(93, "wait", json!({"timeout_seconds": 600})),
        7,
    ]);
    let note = json!([{"jsonrpc": "2.0", "method": "notifications/initialized"}]);
    ann.send_raw(format!("{note}\n{batch}\n"));
    ann.notify("notifications/cancelled", json!({"requestId": 93}));

    let replies = ann.receive(Value::is_array);
    let outcome = |reply: &Value| format!("{} {}", reply["id"], reply["error"]["code"]);
    let mut outcomes: Vec<_> = replies.as_array().unwrap().iter().map(outcome).collect();
    outcomes.sort();
    assert_eq!(outcomes, ["91 null", "92 -32602", "null -32600"]);
    ann.write("a.txt", "new\n").ok();
    ann.send_raw("[]\n");
    assert!(next_error(&mut ann).starts_with("id null: -32600"));
}
