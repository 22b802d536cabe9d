//! The source file that a macro is called in, for the checks that its tokens do not allow.

fn without_comments(text: &str) -> String {
    text.lines().filter_map(|line| line.split("//").next()).collect::<Vec<_>>().join("\n")
}

/// The source before `span` and from there on, unless it is not in a file, as in an editor or a doctest.
pub(crate) fn around(span: proc_macro::Span) -> Option<[String; 2]> {
    let text = std::fs::read_to_string(span.local_file()?).ok()?;
    let line: usize =
        text.split_inclusive('\n').take(span.line().checked_sub(1)?).map(str::len).sum();
    let column = text.get(line..)?.char_indices().nth(span.column().checked_sub(1)?)?.0;
    let (before, after) = text.split_at(line + column);
    after.starts_with(&span.source_text()?).then(|| [before, after].map(without_comments))
}
