//! What the index holds: one tantivy document for each live skill.

use std::{array, collections::BTreeMap};

use tantivy::{
    DocId, DocSet, Index, IndexWriter, SegmentReader, TERMINATED, TantivyDocument, TantivyError, Term,
    columnar::StrColumn,
    postings::Postings,
    schema::{FAST, Field, IndexRecordOption, STORED, STRING, Schema, TextFieldIndexing, TextOptions, Value},
    store::StoreReader,
};

use super::{
    Hit,
    words::{Words, stemmer},
};
use crate::{
    Code, Error, Result, Shelf,
    registry::{Entry, Skill},
    skill::Name,
    skill::{Document, Files, SCRIPT_FILE, decode},
};

/// The parts of a skill that are searched: its name, what it says it is for, and its instructions.
pub const PARTS: usize = 3;

const STEMMER: &str = "stemmer";
const WRITER_BYTES: usize = 128 << 20;

/// The fields of a document.
pub struct Fields {
    name: Field,
    digest: Field,
    description: Field,
    toolsets: Field,
    pub parts: [Field; PARTS],
    /// The number of words in each part. Tantivy's own lengths are rounded.
    lengths: [Field; PARTS],
}

pub fn schema() -> (Schema, Fields) {
    let counted = TextFieldIndexing::default()
        .set_tokenizer(STEMMER)
        .set_index_option(IndexRecordOption::WithFreqsAndPositions)
        .set_fieldnorms(false);
    let counted = TextOptions::default().set_indexing_options(counted);
    let mut schema = Schema::builder();
    let fields = Fields {
        name: schema.add_text_field("name", STRING | STORED | FAST),
        digest: schema.add_text_field("digest", STORED),
        description: schema.add_text_field("description", STORED),
        toolsets: schema.add_text_field("toolsets", STRING),
        parts: array::from_fn(|part| schema.add_text_field(&format!("part{part}"), counted.clone())),
        lengths: array::from_fn(|part| schema.add_u64_field(&format!("length{part}"), FAST)),
    };
    (schema.build(), fields)
}

/// A skill's instructions, without the frontmatter, or its script if that is all there is.
pub fn body(files: &Files) -> String {
    let script = || Some(decode(&files.get(SCRIPT_FILE)?.bytes)?.into_owned());
    Document::of(files).map(|document| document.body).or_else(script).unwrap_or_default()
}

fn digest(entry: &Entry) -> String {
    entry.digest.map(|digest| digest.to_string()).unwrap_or_default()
}

impl Fields {
    fn document(&self, skill: &Skill) -> TantivyDocument {
        let (entry, mut document) = (skill.entry(), TantivyDocument::new());
        document.add_text(self.name, entry.name.as_str());
        document.add_text(self.digest, digest(entry));
        document.add_text(self.description, &entry.description);
        for toolset in &entry.requires_toolsets {
            document.add_text(self.toolsets, toolset);
        }
        let purpose = format!("{}\n{}", entry.description, entry.when_to_use.as_deref().unwrap_or_default());
        for (part, text) in [entry.name.as_str(), &purpose, &body(skill.files())].into_iter().enumerate() {
            let words = Words::of(text);
            document.add_text(self.parts[part], words.spaced);
            document.add_u64(self.lengths[part], words.count);
        }
        document
    }
}

/// Makes `index` hold what is live on `shelf`, reading only the skills that differ.
///
/// Returns whether all of them could be read. One that could not is left out.
pub fn update(index: &Index, shelf: &Shelf) -> Result<bool> {
    let reader = Reader::open(index)?;
    let (mut outdated, entries) = (reader.digests()?, shelf.entries()?);
    let mut missing = Vec::new();
    for entry in entries.iter().filter(|entry| entry.is_live()) {
        if outdated.get(entry.name.as_str()) == Some(&digest(entry)) {
            outdated.remove(entry.name.as_str());
        } else {
            missing.push(entry);
        }
    }
    if outdated.is_empty() && missing.is_empty() {
        return Ok(true);
    }

    tracing::debug!("search index: {} out, {} in", outdated.len(), missing.len());
    index.tokenizers().register(STEMMER, stemmer());
    let mut writer: IndexWriter = index.writer(WRITER_BYTES)?;
    for name in outdated.keys() {
        writer.delete_term(Term::from_field_text(reader.fields.name, name));
    }
    let added = shelf.read_each(&missing, |_, skill| {
        skill.ok().map(|skill| writer.add_document(reader.fields.document(&skill))).transpose()
    })?;
    let added = added.into_iter().collect::<Result<Vec<_>, _>>()?;
    writer.commit()?;
    writer.wait_merging_threads()?;
    Ok(added.iter().all(Option::is_some))
}

/// The index as it was at one moment.
pub struct Reader {
    pub fields: Fields,
    pub segments: Vec<Segment>,
}

/// Some of the documents, of which any may have been deleted since they were written.
pub struct Segment {
    pub reader: SegmentReader,
    /// The length of each part of each document.
    pub lengths: [Vec<u64>; PARTS],
    names: Option<StrColumn>,
    store: StoreReader,
}

impl Reader {
    pub fn open(index: &Index) -> Result<Self> {
        let (schema, fields) = schema();
        let open = |segment| -> Result<Segment> {
            let reader = SegmentReader::open(segment)?;
            let mut lengths = array::from_fn(|_| vec![0; reader.max_doc() as usize]);
            for (field, lengths) in fields.lengths.iter().zip(&mut lengths) {
                let column = reader.fast_fields().u64(schema.get_field_name(*field))?;
                column.first_or_default_col(0).get_range(0, lengths);
            }
            let names = reader.fast_fields().str(schema.get_field_name(fields.name))?;
            let store = reader.get_store_reader(1).map_err(TantivyError::from)?;
            Ok(Segment { reader, lengths, names, store })
        };
        let segments = index.searchable_segments()?.iter().map(open).collect::<Result<_>>()?;
        Ok(Self { fields, segments })
    }

    /// The digest of each skill, by name.
    fn digests(&self) -> Result<BTreeMap<String, String>> {
        let documents = self.segments.iter().flat_map(|it| it.store.iter(it.reader.alive_bitset()));
        documents
            .map(|it| Ok(it.map(|it| (text(&it, self.fields.name), text(&it, self.fields.digest)))?))
            .collect()
    }

    pub fn hit(&self, segment: &Segment, doc: DocId, score: f32) -> Result<Hit> {
        let document = segment.store.get(doc)?;
        let name = text(&document, self.fields.name);
        let name = if name.contains('.') { Name::dotted(&name) } else { name.parse()? };
        Ok(Hit { name, description: text(&document, self.fields.description), score })
    }

    /// The documents of `segment` that require a toolset which the agent does not have.
    pub fn withheld(&self, segment: &Segment, has: impl Fn(&str) -> bool) -> tantivy::Result<Vec<DocId>> {
        let index = segment.reader.inverted_index(self.fields.toolsets)?;
        let (mut toolsets, mut docs) = (index.terms().stream()?, Vec::new());
        while let Some((toolset, info)) = toolsets.next() {
            if !has(&String::from_utf8_lossy(toolset)) {
                let mut blocks = index.read_block_postings_from_terminfo(info, IndexRecordOption::Basic)?;
                while !blocks.docs().is_empty() {
                    docs.extend(blocks.docs());
                    blocks.advance();
                }
            }
        }
        Ok(docs)
    }
}

impl Segment {
    /// Sorts as the document's name does among those of this segment.
    pub fn name_order(&self, doc: DocId) -> Option<u64> {
        self.names.as_ref()?.ords().first(doc)
    }

    /// Passes each skill that has `term` to `visit`, with how often it does.
    pub fn occurrences(&self, term: &Term, mut visit: impl FnMut(DocId, u32)) -> tantivy::Result<()> {
        let index = self.reader.inverted_index(term.field())?;
        let Some(mut blocks) = index.read_block_postings(term, IndexRecordOption::WithFreqs)? else {
            return Ok(());
        };
        while !blocks.docs().is_empty() {
            let postings = blocks.docs().iter().zip(blocks.freqs());
            postings.filter(|(doc, _)| !self.reader.is_deleted(**doc)).for_each(|(doc, n)| visit(*doc, *n));
            blocks.advance();
        }
        Ok(())
    }

    /// Passes each skill in which `second` directly follows `first` to `visit`, with how often it does.
    pub fn successions(
        &self,
        first: &Term,
        second: &Term,
        mut visit: impl FnMut(DocId, u32),
    ) -> tantivy::Result<()> {
        let index = self.reader.inverted_index(first.field())?;
        let read = |term| index.read_postings(term, IndexRecordOption::WithFreqsAndPositions);
        let Some((mut first, mut second)) = read(first)?.zip(read(second)?) else { return Ok(()) };
        let (mut ends, mut starts) = (Vec::new(), Vec::new());
        loop {
            let doc = first.doc().max(second.doc());
            if doc == TERMINATED {
                return Ok(());
            }
            if first.seek(doc) == doc && second.seek(doc) == doc {
                first.positions_with_offset(1, &mut ends);
                second.positions(&mut starts);
                let times = ends.iter().filter(|end| starts.binary_search(end).is_ok()).count();
                if times > 0 && !self.reader.is_deleted(doc) {
                    visit(doc, times as u32);
                }
                first.advance();
            }
        }
    }
}

fn text(document: &TantivyDocument, field: Field) -> String {
    document.get_first(field).and_then(|value| value.as_str()).unwrap_or_default().into()
}

impl From<TantivyError> for Error {
    fn from(error: TantivyError) -> Self {
        Self::new(Code::Io, format!("the search index: {error}"))
    }
}
