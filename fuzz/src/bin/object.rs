//! Any bytes as an object of each format and processor. It is mapped and relocated, and never run.

#![no_main]

#[path = "../../../crates/qdc-loader/src/cpu"]
mod cpu {
    mod link;
    mod pages;

    use qdc_bundle::{Architecture, System, Triple};

    pub fn map(object: &[u8]) {
        for architecture in [Architecture::X86_64, Architecture::Aarch64] {
            for system in [System::Linux, System::MacOs, System::Windows] {
                drop(link::Image::link(&[object], Triple { architecture, system }));
            }
        }
    }
}

/// What the mapper may use of the rest of the loader.
mod gpu {
    pub fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
        mutex.lock().unwrap()
    }
}

libfuzzer_sys::fuzz_target!(|object: &[u8]| cpu::map(object));
