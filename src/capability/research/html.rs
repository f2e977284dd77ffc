//! A page's readable text, in time that grows no faster than the page.
//!
//! Building an HTML tree takes quadratic time on deep nesting, on many attributes and on misnested tags. So
//! a tokenizer first reduces the page to a shallow outline without attributes, and only that is laid out.

use html5gum::{
    Span, Tokenizer,
    emitters::callback::{CallbackEmitter, CallbackEvent},
};

/// Wide enough that a paragraph stays on one line, where it can be quoted exactly.
const WIDTH: usize = 4000;
/// How deep the outline nests. What lies deeper keeps its text, and loses its indent.
const DEPTH: usize = 8;

pub fn readable(page: &str) -> Result<String, html2text::Error> {
    let mut outline = Outline::default();
    let mut emitter = CallbackEmitter::new(|event: CallbackEvent<'_>, _: Span<()>| {
        outline.take(event);
        None::<()>
    });
    emitter.naively_switch_states(true);
    Tokenizer::new_with_emitter(page, emitter).for_each(drop);
    html2text::config::plain_no_decorate().allow_width_overflow().string_from_read(&outline.html[..], WIDTH)
}

#[derive(Default)]
struct Outline {
    html: Vec<u8>,
    /// The start tag that is being read.
    tag: Vec<u8>,
    /// The elements of `html` that are open.
    open: Vec<Vec<u8>>,
    /// The element that is being left out, and how many of its kind are open.
    skipped: Option<(Vec<u8>, usize)>,
}

impl Outline {
    fn take(&mut self, event: CallbackEvent<'_>) {
        match event {
            CallbackEvent::OpenStartTag { name } => self.tag = name.into(),
            CallbackEvent::CloseStartTag { self_closing: true } if self.tag == b"svg" => {}
            CallbackEvent::CloseStartTag { .. } => {
                let name = std::mem::take(&mut self.tag);
                self.start(name);
            }
            CallbackEvent::EndTag { name } => self.end(name),
            CallbackEvent::String { value } if self.skipped.is_none() => {
                for byte in value {
                    match byte {
                        b'<' => self.html.extend(b"&lt;"),
                        b'&' => self.html.extend(b"&amp;"),
                        _ => self.html.push(*byte),
                    }
                }
            }
            _ => {}
        }
    }

    fn start(&mut self, name: Vec<u8>) {
        if let Some((skipped, open)) = &mut self.skipped {
            *open += usize::from(*skipped == name);
            return;
        }
        match &name[..] {
            b"script" | b"style" | b"noscript" | b"template" | b"iframe" | b"svg" | b"select" | b"nav" => {
                self.skipped = Some((name, 1));
            }
            b"ul" | b"ol" | b"blockquote" | b"pre" | [b'h', b'1'..=b'6'] if self.open.len() < DEPTH => {
                self.html.extend([b"<", &name[..], b">"].concat());
                self.open.push(name);
            }
            b"li" if self.open.last().is_some_and(|it| it == b"ul" || it == b"ol") => {
                self.html.extend(b"<li>")
            }
            b"br" | b"tr" | b"li" | b"dt" | b"dd" => self.html.extend(b"<br>"),
            b"td" | b"th" => self.html.extend(b" | "),
            // Or 10 to the 6th would read as 106.
            b"sup" => self.html.push(b'^'),
            name => self.part_at(name),
        }
    }

    fn end(&mut self, name: &[u8]) {
        if let Some((skipped, open)) = &mut self.skipped {
            *open -= usize::from(skipped == name);
            self.skipped.take_if(|(_, open)| *open == 0);
        } else if let Some(at) = self.open.iter().rposition(|open| open == name) {
            self.html.extend(self.open.drain(at..).rev().flat_map(|open| [b"</", &open[..], b">"].concat()));
        } else {
            self.part_at(name);
        }
    }

    /// Starts a paragraph at either edge of a block.
    fn part_at(&mut self, name: &[u8]) {
        const BLOCKS: &str = "p div title main article section header footer aside table caption dl figure \
            figcaption details summary form address hr ul ol blockquote pre h1 h2 h3 h4 h5 h6";
        if !self.html.ends_with(b"<p>") && BLOCKS.split(' ').any(|block| block.as_bytes() == name) {
            self.html.extend(b"<p>");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_keeps_what_a_reader_sees() {
        let page = "<!doctype html><title>Tea</title><style>p{}</style><script>a('<p>')</script><!-- x -->\
            <nav><nav>Home</nav>Shop</nav><H1>Green <svg/>tea</H1><p>Use <a href=/x>80&deg;C</a> &amp;lt; \
            10<sup>2</sup><ol><li>Boil<li>Wait</ol><pre>a &lt;b>\n  c</pre>\
            <table><tr><th>Kind<th>Minutes<tr><td>Sencha<td>1</table>";
        let text = readable(page).unwrap();
        assert_eq!(
            Vec::from_iter(text.lines().filter(|line| !line.is_empty())).join("\n"),
            "Tea\n# Green tea\nUse 80°C &lt; 10^2\n1. Boil\n2. Wait\na <b>\n  c\n| Kind | Minutes\n| Sencha | 1"
        );
    }

    #[test]
    fn hostile_markup_keeps_its_text() {
        let attributes: String = (0..100_000).map(|it| format!(" a{it}")).collect();
        let nested = ["<div>", "<b><p>", "<ul><li>", "<blockquote>", "<table><td>", "<h1><h2></h1>", "x"];
        let pages = nested.map(|tags| tags.repeat((1 << 18) / tags.len()));
        for page in pages.into_iter().chain([format!("<p{attributes}>")]) {
            assert!(readable(&format!("{page} end")).unwrap().contains("end"), "{page:.20}");
        }
    }
}
