//! With no GPU at hand, the source that one would get for random ops is built for the host, and run there.

mod host;

#[test]
fn the_source_of_random_ops_means_what_their_text_does() -> warpiter::Result<()> {
    test_ops::check(&host::device().stream()?)?;
    assert!(
        host::LAUNCHED.with_borrow(|all| all.iter().any(|(source, _)| source.contains("Boxed")))
    );
    Ok(())
}
