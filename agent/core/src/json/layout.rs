//! The quick way to split a line: expect the keys of an earlier one, in their order, and read each value where it
//! stands. At the first surprise the general scanner takes over, so the result is always the one that it would give.

use std::ops::Range;

use super::windows::{Fixed, Windows};
use super::{Object, Raw, bit_of};

/// A program prints a few kinds of line in turn.
const MOST_LAYOUTS: usize = 8;
const MOST_MEMBERS: usize = 32;
/// Learning a layout costs as much as splitting a few lines. It must be paid for by lines that have been split, so
/// a short input, or one whose keys keep changing, is hardly slowed.
const LINES_FOR_A_LESSON: usize = 4;
const LINES_FOR_A_LATE_LESSON: usize = 64;

/// The layouts of the latest lines. It only makes splitting cheaper, and can be dropped at any time.
#[derive(Default)]
pub(crate) struct Layouts(Lessons<Layout>);

/// The same for lines of which only one member is wanted, so that they need not be split at all.
#[derive(Default)]
pub(crate) struct Stencils(Lessons<(Layout, usize)>);

struct Lessons<T> {
    known: Vec<T>,
    /// The lines that none has fitted since the last was learnt.
    surprises: usize,
    given: usize,
}

/// All the text of an object but its members' values.
struct Layout {
    gaps: Vec<Gap>,
    ending: Vec<u8>,
    sketch: u64,
}

/// The place of one value.
struct Gap {
    /// What stands between it and the last, such as `,"level":`, and a string's first quote.
    before: Fixed,
    key: Range<usize>,
    kind: Kind,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    String,
    Nested,
    Word,
}

impl Layouts {
    /// Does what [`Object::fill`] does.
    #[inline(never)]
    pub fn split<'a>(&mut self, text: &'a [u8], object: &mut Object<'a>) -> bool {
        if let Some(line) = Windows::of(text) {
            for layout in self.0.known.iter().filter(|layout| layout.begins(line)) {
                object.members.clear();
                if layout.read(line, |_, key, value| object.members.push((key, value))).is_some() {
                    object.sketch = layout.sketch;
                    return true;
                }
            }
        }
        self.split_and_learn(text, object)
    }

    #[cold]
    fn split_and_learn<'a>(&mut self, text: &'a [u8], object: &mut Object<'a>) -> bool {
        *object = Object::default();
        let is_object = object.fill(text);
        self.0.learn(|| Layout::of(text, Some(&object.members[..]).filter(|_| is_object)?));
        is_object
    }
}

impl Stencils {
    /// The wanted member of a line that is like one of those learnt.
    #[inline(always)]
    pub fn find<'a>(&self, text: &'a [u8]) -> Option<Raw<'a>> {
        let line = Windows::of(text)?;
        self.0.known.iter().filter(|(layout, _)| layout.begins(line)).find_map(|(layout, wanted)| {
            let mut found = None;
            layout.read(line, |index, _, value| found = if index == *wanted { Some(value) } else { found })?;
            found
        })
    }

    /// A line is like this one if it has the same keys, and the same values where `matters` says so of a key.
    #[cold]
    pub fn learn(&mut self, text: &[u8], wanted: &str, matters: impl Fn(&[u8]) -> bool) {
        self.0.learn(|| {
            let mut members = Object::parse(text)?.members;
            members.retain(|(key, _)| !matters(key));
            Layout::of(text, &members).zip(members.iter().rposition(|(key, _)| *key == wanted.as_bytes()))
        });
    }
}

impl<T> Default for Lessons<T> {
    fn default() -> Lessons<T> {
        Lessons { known: Vec::new(), surprises: 0, given: 0 }
    }
}

impl<T> Lessons<T> {
    fn learn(&mut self, lesson: impl FnOnce() -> Option<T>) {
        self.surprises += 1;
        if self.surprises >= if self.given < MOST_LAYOUTS { LINES_FOR_A_LESSON } else { LINES_FOR_A_LATE_LESSON } {
            (self.surprises, self.given) = (0, self.given + 1);
            self.known.splice(..0, lesson());
            self.known.truncate(MOST_LAYOUTS);
        }
    }
}

impl Layout {
    /// `members` are slices of `text`, in its order.
    fn of(text: &[u8], members: &[(&[u8], Raw<'_>)]) -> Option<Layout> {
        let place = |part: &[u8]| part.as_ptr().addr().checked_sub(text.as_ptr().addr());
        let (mut gaps, mut end) = (Vec::new(), 0);
        for (key, Raw(value)) in Some(members).filter(|it| (1..=MOST_MEMBERS).contains(&it.len()))? {
            let kind = match value.first()? {
                b'"' => Kind::String,
                b'{' | b'[' => Kind::Nested,
                _ => Kind::Word,
            };
            let (start, key_at) = (place(value)?, place(key)?.checked_sub(end)?);
            let before = Fixed::new(text.get(end..start + usize::from(kind == Kind::String))?);
            gaps.push(Gap { before, key: key_at..key_at + key.len(), kind });
            end = start + value.len();
        }
        let sketch = members.iter().fold(0, |sketch, (key, _)| sketch | bit_of(key));
        Some(Layout { gaps, ending: text.get(end..)?.to_vec(), sketch })
    }

    #[inline(always)]
    fn begins(&self, line: Windows<'_>) -> bool {
        self.gaps.first().is_some_and(|first| line.may_start_with(&first.before))
    }

    /// Visits each value with its place and its key. `None` means that the line has another layout after all.
    #[inline(always)]
    fn read<'a>(&self, line: Windows<'a>, mut visit: impl FnMut(usize, &'a [u8], Raw<'a>)) -> Option<()> {
        let (text, mut at) = (line.text, 0);
        for (index, gap) in self.gaps.iter().enumerate() {
            let from = line.skip(at, &gap.before)?;
            let (start, end) = match gap.kind {
                Kind::String => (from - 1, line.end_of_string(from)?),
                Kind::Nested => (from, line.end_of_nested(from)?),
                Kind::Word => (from, line.end_of_word(from)?),
            };
            let key = text.get(at + gap.key.start..at + gap.key.end).unwrap_or_default();
            visit(index, key, Raw(text.get(start..end).unwrap_or_default()));
            at = end;
        }
        text.get(at..)?.iter().eq(&self.ending).then_some(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{any_edits, any_object, damaged, seeded};

    proptest! {
        #![proptest_config(seeded(300))]
        #[test]
        fn it_agrees_with_the_general_scanner_on_whole_and_damaged_lines(
            value in any_object(),
            is_spaced: bool,
            lines in prop::collection::vec(any_edits(), 40),
        ) {
            let text = if is_spaced { format!("{value:#}") } else { value.to_string() };
            let mut layouts = Layouts::default();
            for line in lines.iter().map(|edits| damaged(&text, edits)) {
                let (mut quick, general) = (Object::default(), Object::parse(&line));
                let quick = layouts.split(&line, &mut quick).then_some(quick);
                let parts = |object: &Object<'_>| format!("{:?} {}", object.members, object.sketch);
                prop_assert_eq!(quick.as_ref().map(parts), general.as_ref().map(parts));
            }
        }
    }

    #[test]
    fn lines_of_a_known_kind_never_reach_the_general_scanner() {
        let mut layouts = Layouts::default();
        for n in 0..200 {
            let line = match n % 3 {
                0 => format!(r#"{{"level":"info","message":"a \"{n}\" b","t":{{"a":[{n}]}},"n":{n}}}"#),
                1 => format!(r#"{{"level": null, "a key that is longer than a window": -{n}.5, "ok": "{n}"}}"#),
                _ => format!(r#"{{"level":"{}","other":true}}"#, "x".repeat(n)),
            };
            assert!(layouts.split(line.as_bytes(), &mut Object::default()));
        }
        assert_eq!((layouts.0.given, layouts.0.surprises), (3, 0));
    }
}
