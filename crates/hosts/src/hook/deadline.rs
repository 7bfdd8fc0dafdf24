//! How a hook that fails, or takes too long, denies the call.

use std::thread;
use std::time::Duration;

use onepen_protocol::{Code, Refusal};

/// How long a host is told to wait for a hook, which the first checkpoint of a huge tree may need.
pub const TIMEOUT: Duration = Duration::from_secs(300);
/// Most hosts run the tool when a hook times out, so the hook gives up first, and denies.
const GIVE_UP: Duration = Duration::from_secs(280);
/// The exit status by which a hook denies a call in every host.
pub const DENIED: u8 = 2;

/// From now on, a hook that takes too long denies the call.
pub fn give_up_in_time() {
    thread::spawn(|| {
        thread::sleep(GIVE_UP);
        eprintln!("{}", failure(anyhow::anyhow!("no answer after {} s", GIVE_UP.as_secs())));
        std::process::exit(DENIED.into());
    });
}

pub fn failure(error: anyhow::Error) -> Refusal {
    error.downcast().unwrap_or_else(|error| {
        Code::UnmediatedWriteDenied.refuse(
            format!("onepen's guard failed, so the call is denied: {error:#}."),
            "Ask the user to run `onepen doctor`.",
        )
    })
}
