fn main() -> Result<(), qdc_loader::Error> {
    let (small, large) = (outside::answer::load()?, outside::large::load()?);
    // SAFETY: the index is in bounds.
    unsafe { println!("{} {}", small.answer(&[10], 0)?, large.answer(&[10], 0)?) };
    Ok(())
}
