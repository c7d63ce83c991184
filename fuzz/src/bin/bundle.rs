//! Any bytes as a bundle, and then bindings for whatever index is accepted.

#![no_main]

use qdc_bindgen::{Interface, LANGUAGES, rust};
use qdc_bundle::Bundle;

/// Gives the directory its checksum, without which no mutation of it would be decoded.
fn mend(file: &mut [u8]) -> Option<()> {
    let (header, rest) = file.split_first_chunk_mut::<24>()?;
    let size = usize::try_from(u64::from_le_bytes(*header.last_chunk()?)).ok()?;
    header[12..16].copy_from_slice(&crc32fast::hash(rest.get(..size)?).to_le_bytes());
    Some(())
}

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    let mut file = file.to_vec();
    mend(&mut file);
    let Ok(bundle) = Bundle::parse(&file) else { return };
    for payload in bundle.payloads() {
        let _ = payload.bytes();
    }
    if let Ok(interface) = Interface::of("input", bundle.index()) {
        LANGUAGES.iter().for_each(|language| drop((language.generate)(&interface)));
        rust::module(&interface, "input.qdb", None);
    }
});
