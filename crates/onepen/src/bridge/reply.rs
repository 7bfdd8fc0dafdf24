//! A tool's reply, in the parts from which a plugin builds its host's own result.

use onepen_client::{Details, Reply};
use onepen_protocol::read::Window;
use serde_json::{Value, json};

/// `notes` is what follows the lines read, or the one line on a changed file: claims, merges, mail.
pub fn parts(id: u64, reply: &Reply) -> Value {
    let mut parts = json!({"id": id, "text": reply.text, "code": reply.code});
    let notes = match &reply.details {
        // Mail follows an empty line.
        Details::None => reply.text.split_once("\n\n").map_or("", |(_, mail)| mail),
        Details::Read { window, .. } => {
            let Window { first_line, total_lines, rest_of_line, .. } = window;
            let lines: Vec<_> = window.text.lines().collect();
            let cut = rest_of_line.is_some();
            parts["read"] = json!({"lines": lines, "firstLine": first_line, "totalLines": total_lines, "cut": cut, "ended": window.text.ends_with('\n')});
            // The host says in its own words how to read on.
            let says_how = cut || lines.is_empty() || lines.len() < *total_lines;
            after_lines(&reply.text, lines.len() + usize::from(says_how))
        }
        Details::Changed(files) => {
            let changed = files.iter().filter_map(|file| {
                let (path, texts) = (file.path.to_string_lossy(), file.texts.as_ref()?);
                Some(json!({"path": path, "before": texts.before, "after": texts.after}))
            });
            parts["changed"] = changed.collect();
            after_lines(&reply.text, 1)
        }
    };
    parts["notes"] = notes.trim_start_matches('\n').into();
    parts
}

fn after_lines(text: &str, count: usize) -> &str {
    text.splitn(count + 1, '\n').nth(count).unwrap_or_default()
}
