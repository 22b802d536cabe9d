//! Writes tokens as text in which each keeps its column, and each line says where it came from.
//!
//! A panic or a compile error in generated source can then be traced to the user's line and column. A macro that panics
//! starts a line, and comments before that line have its message, which the host looks up.

use proc_macro2::{Delimiter, Spacing, Span, TokenStream, TokenTree};
use std::fmt::Write;

/// The width of `/*+00003*/`, which gives a line's distance from the macro's own.
const MARK_LEN: usize = 10;

/// A line and a column.
type Place = (usize, usize);

struct Writer {
    text: String,
    file: String,
    call: Place,
    last: Place,
    /// The user's column at which the next character would stand, if this line has a mark.
    column: Option<usize>,
    joined: bool,
}

fn place(span: Span) -> Place {
    (span.unwrap().line(), span.unwrap().column())
}

/// The text as a description can hold it.
fn escaped(text: &str) -> String {
    text.replace('$', "$$").replace('\0', "\\0")
}

impl Writer {
    fn move_to(&mut self, (line, column): Place, token: &str) {
        let is_word = |c: char| c.is_alphanumeric() || c == '_';
        let would_fuse = self.text.ends_with(is_word) && token.starts_with(is_word);
        let at =
            self.column.filter(|&at| line == self.last.0 && at + usize::from(would_fuse) <= column);
        if at.is_none() {
            let distance = (line as i64 - self.call.0 as i64).clamp(-99_999, 99_999);
            let start = if self.text.ends_with('\n') { "" } else { "\n" };
            let _ = write!(self.text, "{start}/*{distance:+0width$}*/", width = MARK_LEN - 4);
        }
        self.text.extend(std::iter::repeat_n(' ', column.saturating_sub(at.unwrap_or(1))));
        (self.last, self.column) = ((line, column), Some(column));
    }

    fn token(&mut self, token: &str, span: Span) {
        let at = place(span);
        let mut width = token.chars().count();
        if !std::mem::take(&mut self.joined) {
            if at != self.call && at != self.last && span.unwrap().file() == self.file {
                self.move_to(at, token);
            } else {
                self.text.push(' ');
                width += 1;
            }
        }
        self.column = self.column.filter(|_| !token.contains('\n')).map(|column| column + width);
        match token.strip_prefix(crate::unit::ARGUMENT_PREFIX) {
            Some(index) => {
                self.text += &format!("${index}");
                self.column = None;
            }
            None => self.text += &escaped(token),
        }
    }

    fn message(&mut self, message: &str) {
        for line in message.lines() {
            let _ = write!(self.text, "\n// says: {}", escaped(line));
        }
        self.text.push('\n');
        (self.column, self.last, self.joined) = (None, self.call, false);
    }

    fn stream(&mut self, tokens: TokenStream) {
        let trees: Vec<_> = tokens.into_iter().collect();
        for (at, tree) in trees.iter().enumerate() {
            if let Some(message) = crate::portable::message_of(&trees[at..]) {
                self.message(&message);
            }
            match tree {
                TokenTree::Group(group) => {
                    let (open, close) = match group.delimiter() {
                        Delimiter::Parenthesis => ("(", ")"),
                        Delimiter::Brace => ("{", "}"),
                        Delimiter::Bracket => ("[", "]"),
                        Delimiter::None => {
                            self.stream(group.stream());
                            continue;
                        }
                    };
                    self.token(open, group.span_open());
                    self.stream(group.stream());
                    self.token(close, group.span_close());
                }
                // Kernels are built as edition 2024, which reserves this word.
                TokenTree::Ident(ident) if ident == "gen" => self.token("r#gen", ident.span()),
                TokenTree::Punct(punct) => {
                    self.token(&punct.to_string(), punct.span());
                    self.joined = punct.spacing() == Spacing::Joint;
                }
                other => self.token(&other.to_string(), other.span()),
            }
        }
    }
}

pub(crate) fn render(tokens: TokenStream) -> String {
    let (file, call) = (proc_macro::Span::call_site().file(), place(Span::call_site()));
    let mut writer =
        Writer { text: String::new(), file, call, last: call, column: None, joined: false };
    writer.stream(tokens);
    writer.text
}
