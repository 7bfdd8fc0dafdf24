//! Signs receipts and incarnations with the journal's secret, so that they outlive a restart
//! without the coordinator storing them.

use hmac::{Hmac, KeyInit, Mac};
use onepen_protocol::{read::Receipt, session::Incarnation};
use sha2::Sha256;

/// Half of the HMAC is ample, and keeps receipts short.
const SIGNATURE_BYTES: usize = 16;

pub(crate) struct Signer(Hmac<Sha256>);

impl Signer {
    pub(crate) fn new(secret: &[u8]) -> Self {
        Self(Hmac::new_from_slice(secret).expect("HMAC takes a key of any length"))
    }

    pub(crate) fn incarnation(&self, session: &str, number: u64) -> Incarnation {
        Incarnation { number, token: self.sign(&("incarnation", session, number)) }
    }

    /// The signature that a receipt of this incarnation must carry.
    pub(crate) fn receipt(&self, incarnation: u64, receipt: &Receipt) -> String {
        let Receipt { path, version, ranges, basis, seq, origin, signature: _ } = receipt;
        self.sign(&("receipt", incarnation, path, version, ranges, basis, seq, origin))
    }

    fn sign(&self, statement: &impl serde::Serialize) -> String {
        let mut mac = self.0.clone();
        mac.update(&serde_json::to_vec(statement).expect("a statement is plain data"));
        hex::encode(&mac.finalize().into_bytes()[..SIGNATURE_BYTES])
    }
}
