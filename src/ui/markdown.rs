//! A skill's Markdown, drawn so that a reviewer reads all that a model would.
//!
//! The only tags are the ones written here. Whatever the parser passes over, other than Markdown's own
//! punctuation, is shown as it was written: link definitions, say, or a table's surplus cells.

use std::ops::Range;

use maud::{Markup, PreEscaped, Render, html};
use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Parser, Tag};

use super::parts::revealed;
use crate::skill::{Document, File, MAIN_FILE, mask_secrets, visible};

/// Deeper nesting is drawn flat, since its indents would push the text out of sight.
const DEPTH: usize = 16;
/// What may go unshown.
const PUNCTUATION: &str = " \t\n>#*_-+=|:`~.)\\";
const SCHEMES: [&str; 3] = ["http://", "https://", "mailto:"];

/// `source` without its frontmatter, and with secrets masked. It needs `skill.css`.
pub fn render(source: &str) -> Markup {
    let document = Document::of(&vec![File::new(MAIN_FILE, source)].into());
    let source = mask_secrets(document.as_ref().map_or(source, |it| &it.body));
    let mut writer = Writer { source: &source, done: 0, out: String::new(), open: Vec::new() };
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH;
    for (event, range) in Parser::new_ext(&source, options).into_offset_iter() {
        writer.event(event, range);
    }
    writer.catch_up(source.len());
    html! { div.prose { (PreEscaped(writer.out)) } }
}

struct Writer<'a> {
    source: &'a str,
    /// How much of the source is accounted for.
    done: usize,
    out: String,
    /// The tags that have started, each with the markup that ends it.
    open: Vec<(Tag<'a>, &'static str)>,
}

impl<'a> Writer<'a> {
    fn event(&mut self, event: Event<'a>, range: Range<usize>) {
        match event {
            Event::Start(tag) => return self.start(tag, range),
            Event::End(_) => return self.end(range),
            _ => self.catch_up(range.start),
        }
        self.write(match event {
            Event::Text(text) | Event::Html(text) => revealed(&text),
            Event::Code(text) => html! { code { (revealed(&text)) } },
            Event::SoftBreak => html! { "\n" },
            Event::HardBreak => html! { br; },
            Event::Rule => html! { hr; },
            _ => raw(&self.source[range.clone()]),
        });
        self.pass(range.end);
    }

    fn start(&mut self, tag: Tag<'a>, range: Range<usize>) {
        const HEADINGS: [(&str, &str); 4] =
            [("<h3>", "</h3>"), ("<h4>", "</h4>"), ("<h5>", "</h5>"), ("<h6>", "</h6>")];
        self.catch_up(range.start);
        let written = self.source.get(range.clone()).unwrap_or_default();
        let numbered;
        let (opening, closing) = match &tag {
            Tag::Paragraph => ("<p>", "</p>"),
            Tag::Heading { level, .. } => HEADINGS[(*level as usize - 1).min(HEADINGS.len() - 1)],
            Tag::BlockQuote(_) => ("<blockquote>", "</blockquote>"),
            Tag::CodeBlock(_) => ("<pre>", "</pre>"),
            Tag::HtmlBlock => ("<pre class=\"raw\">", "</pre>"),
            Tag::List(Some(_)) => ("<ol>", "</ol>"),
            Tag::List(None) => ("<ul>", "</ul>"),
            Tag::Item => {
                let marker = written.trim_start();
                let digits = marker.bytes().take_while(u8::is_ascii_digit).count();
                self.pass(range.end - marker.len() + digits);
                numbered = format!("<li value=\"{}\">", &marker[..digits]);
                (if digits == 0 { "<li>" } else { numbered.as_str() }, "</li>")
            }
            Tag::Table(_) => ("<div class=\"wide\" tabindex=\"0\"><table>", "</table></div>"),
            Tag::TableHead | Tag::TableRow => ("<tr>", "</tr>"),
            Tag::TableCell if matches!(self.open.last(), Some((Tag::TableHead, _))) => ("<th>", "</th>"),
            Tag::TableCell => ("<td>", "</td>"),
            Tag::Emphasis => ("<em>", "</em>"),
            Tag::Strong => ("<strong>", "</strong>"),
            Tag::Strikethrough => ("<s>", "</s>"),
            Tag::Link { .. } => {
                self.pass(range.start + "[".len());
                ("<span>", "</span>")
            }
            Tag::Image { .. } => {
                self.pass(range.start + "![".len());
                ("<span class=\"raw\">image: ", "</span>")
            }
            _ => ("", ""),
        };
        let is_drawn = self.open.len() < DEPTH;
        self.out += if is_drawn { opening } else { " " };
        match &tag {
            Tag::CodeBlock(CodeBlockKind::Fenced(info)) => {
                self.write(html! { @if !info.is_empty() { span.language { (revealed(info)) } } });
                self.pass(range.start + written.find('\n').unwrap_or(written.len()));
            }
            // Its text is its target, which `end` writes.
            Tag::Link { link_type: LinkType::Autolink | LinkType::Email, .. } => self.pass(range.end),
            _ => {}
        }
        self.open.push((tag, if is_drawn { closing } else { " " }));
    }

    fn end(&mut self, range: Range<usize>) {
        let is_link = matches!(self.open.last(), Some((Tag::Link { .. } | Tag::Image { .. }, _)));
        if is_link {
            self.pass(range.end);
        } else {
            self.catch_up(range.end);
        }
        let Some((tag, closing)) = self.open.pop() else { return };
        self.out += closing;
        match &tag {
            Tag::Link { link_type: LinkType::Autolink, dest_url, .. } => self.write(target(dest_url)),
            Tag::Link { link_type: LinkType::Email, dest_url, .. } => {
                self.write(target(&format!("mailto:{dest_url}")))
            }
            Tag::Link { link_type, dest_url, title, id } | Tag::Image { link_type, dest_url, title, id } => {
                self.write(html! { " " span.target {
                    "("
                    @if matches!(tag, Tag::Link { .. }) { (target(dest_url)) } @else { (revealed(dest_url)) }
                    @if !title.is_empty() { " “" (revealed(title)) "”" }
                    @if *link_type == LinkType::Reference { " [" (revealed(id)) "]" }
                    ")"
                } })
            }
            _ => {}
        }
    }

    /// Shows what the parser passed over before `offset`.
    fn catch_up(&mut self, offset: usize) {
        let skipped = self.source.get(self.done..offset).unwrap_or_default();
        if skipped.contains(|c| !PUNCTUATION.contains(c)) {
            let shown = raw(skipped.trim_matches([' ', '\n']));
            let is_in_row = matches!(self.open.last(), Some((Tag::TableHead | Tag::TableRow, _)));
            self.write(html! { @if is_in_row { td { (shown) } } @else { (shown) } });
        }
        self.pass(offset);
    }

    fn pass(&mut self, offset: usize) {
        self.done = self.done.max(offset);
    }

    fn write(&mut self, markup: Markup) {
        let last = self.open.last().map(|(tag, _)| tag);
        if !matches!(last, Some(Tag::Link { link_type: LinkType::Autolink | LinkType::Email, .. })) {
            markup.render_to(&mut self.out);
        }
    }
}

/// Source that a usual renderer would hide or obey.
fn raw(text: &str) -> Markup {
    html! { span.raw { (revealed(text)) } }
}

/// Where a link leads. Only this can be clicked, so no wording can disguise it.
fn target(url: &str) -> Markup {
    let has = |scheme: &&str| url.get(..scheme.len()).is_some_and(|it| it.eq_ignore_ascii_case(scheme));
    html! {
        @if SCHEMES.iter().any(has) && visible(url) == url {
            a href=(url) rel="noopener noreferrer" target="_blank" { (url) }
        } @else { (revealed(url)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_markdown_has_nothing_left_over() {
        let source = "---\r\nname: x\r\n---\r\n# T #\r\n\r\n7. *a* \\* `b`\r\n   > [c](d) <https://e.example>\r\n\r\n\
                      ```sh\r\nls\r\n```\r\n|h|\r\n|:-|\r\n|1|\r\n";
        let expected = "<div class=\"prose\"><h3>T</h3><ol><li value=\"7\"><em>a</em> * <code>b</code><blockquote><p>\
            <span>c</span> <span class=\"target\">(d)</span> <span></span><a href=\"https://e.example\" \
            rel=\"noopener noreferrer\" target=\"_blank\">https://e.example</a></p></blockquote></li></ol>\
            <pre><span class=\"language\">sh</span>ls\n</pre><div class=\"wide\" tabindex=\"0\"><table>\
            <tr><th>h</th></tr><tr><td>1</td></tr></table></div></div>";
        assert_eq!(render(source).0, expected);
    }

    #[test]
    fn what_a_renderer_would_hide_is_shown() {
        for source in [
            "<!-- unseen -->",
            "a <b title='unseen'>",
            "[a](b 'unseen')",
            "[](unseen)",
            "![unseen](b)",
            "[//]: # (unseen)",
            "[a]: b\n[a]: unseen\n\n[a]",
            "- [a]: unseen\n- b",
            "> [a]: unseen",
            "|a|\n|-|\n|b|unseen|",
            "```sh unseen\n```",
        ] {
            assert!(render(source).0.contains("unseen"), "{source}");
        }
        for source in ["a&#x202E;b", "[a](https://b.example/&#x202E;)", "[a](b '&#8238;')", "`\u{202E}`"] {
            let drawn = render(source).0;
            assert!(drawn.contains("U+202E") && !drawn.contains('\u{202E}'), "{drawn}");
        }
    }

    #[test]
    fn nothing_runs_or_loads() {
        let source = "<script>a</script>\n\n[a](javascript:b) [a](&#106;avascript:b) <javascript:b> [a](//b) \
                      [a](/approve) ![a](https://b.example/c.png) <img src=a>";
        let drawn = render(source).0;
        assert!(["<script", "<a ", "<img"].iter().all(|tag| !drawn.contains(tag)), "{drawn}");
    }

    #[test]
    fn deep_nesting_is_drawn_flat() {
        let drawn = render(&format!("{}bottom", ">".repeat(50_000))).0;
        assert_eq!(drawn.matches("<blockquote>").count(), DEPTH);
        assert!(drawn.contains("bottom"));
    }

    #[test]
    fn no_mix_of_syntax_loses_a_word() {
        let pieces = [
            "\n", "\n\n", " ", "    ", "\t", "> ", "- ", "1. ", "# ", "[", "]", "](", ")", "![", "]: ",
            "[a]", "\"", "<", ">", "`", "```", "|", "\n|-|\n", "*", "~~", "\\", "é", "<!--", "a:b", "&amp;",
        ];
        let mut random = fastrand::Rng::with_seed(8);
        for _ in 0..20_000 {
            let mut some = || (0..random.usize(..9)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let (before, after): (String, String) = (some(), some());
            let source = format!("{before}word{after}");
            assert!(render(&source).0.contains("word"), "{source:?}");
        }
    }
}
