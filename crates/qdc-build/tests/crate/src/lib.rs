#![deny(warnings)]

pub mod every_kind {
    qdc_loader::include_bundle!("every_kind");
}

pub mod linked {
    qdc_loader::include_bundle!("linked");
}

pub mod awkward {
    qdc_loader::include_bundle!("awkward");
}

pub mod answer {
    qdc_loader::include_bundle!("answer");
}

pub mod large {
    qdc_loader::include_bundle!("answer-large");
}

pub mod gradients {
    qdc_loader::include_bundle!("gradients");
}

pub mod debug_gradients {
    qdc_loader::include_bundle!("debug_gradients");
}
