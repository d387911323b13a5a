//! The quick way to split a line: expect the keys of an earlier one, in their order, and read each value where it
//! stands. At the first surprise the general scanner takes over, so the result is always the one that it would give.

use std::ops::Range;

use super::windows::{Fixed, Walk};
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

/// The layouts of lines of which only one member is wanted, so that they need not be split at all.
#[derive(Default)]
pub(crate) struct Stencils(Lessons<Stencil>);

struct Stencil {
    layout: Layout,
    /// The index of the wanted member's gap.
    wanted: usize,
}

struct Lessons<T> {
    known: Vec<T>,
    /// The lines that none has fitted since the last was learnt.
    surprises: usize,
    /// The lessons so far, among them those that taught nothing.
    attempts: usize,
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
    /// Where the key is in that, and where the value starts.
    key: Range<usize>,
    value_at: usize,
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
        if let Some(line) = Walk::of(text) {
            for layout in &self.0.known {
                if layout.begins(&line) && layout.read(line, object).is_some() {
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
    /// The wanted string of a line that is like one of those learnt, still escaped, if it has none of the `unwanted`.
    #[inline(always)]
    pub fn find<'a>(&self, text: &'a [u8], unwanted: [u8; 3]) -> Option<&'a [u8]> {
        let line = Walk::of(text)?;
        for Stencil { layout, wanted } in &self.0.known {
            if layout.begins(&line)
                && let Some(found) = layout.read_one(line, *wanted, unwanted)
            {
                return Some(found);
            }
        }
        None
    }

    /// A line is like this one if it has the same keys, and the same value for `fixed`.
    #[cold]
    pub fn learn(&mut self, text: &[u8], wanted: &str, fixed: &str, is_fit: impl Fn(&Object<'_>) -> bool) {
        self.0.learn(|| {
            let mut members = Object::parse(text).filter(is_fit)?.members;
            members.retain(|(key, _)| *key != fixed.as_bytes());
            let wanted = members.iter().rposition(|(key, _)| *key == wanted.as_bytes())?;
            members[wanted].1.escaped()?;
            Some(Stencil { layout: Layout::of(text, &members)?, wanted })
        });
    }
}

impl<T> Default for Lessons<T> {
    fn default() -> Lessons<T> {
        Lessons { known: Vec::new(), surprises: 0, attempts: 0 }
    }
}

impl<T> Lessons<T> {
    fn learn(&mut self, lesson: impl FnOnce() -> Option<T>) {
        self.surprises += 1;
        let price = if self.attempts < MOST_LAYOUTS { LINES_FOR_A_LESSON } else { LINES_FOR_A_LATE_LESSON };
        if self.surprises < price {
            return;
        }
        (self.surprises, self.attempts) = (0, self.attempts + 1);
        if let Some(learnt) = lesson() {
            self.known.insert(0, learnt);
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
            gaps.push(Gap { before, key: key_at..key_at + key.len(), value_at: start - end, kind });
            end = start + value.len();
        }
        let sketch = members.iter().fold(0, |sketch, (key, _)| sketch | bit_of(key));
        Some(Layout { gaps, ending: text.get(end..)?.to_vec(), sketch })
    }

    #[inline(always)]
    fn begins(&self, line: &Walk<'_>) -> bool {
        self.gaps.first().is_some_and(|first| line.may_be_at(&first.before))
    }

    /// `None` means that the line has another layout after all.
    #[inline(always)]
    fn read<'a>(&self, mut line: Walk<'a>, object: &mut Object<'a>) -> Option<()> {
        object.members.clear();
        for gap in &self.gaps {
            let start = line.rest;
            gap.skip(&mut line)?;
            let member = line.since(start);
            object.members.push((member.get(gap.key.clone())?, Raw(member.get(gap.value_at..)?)));
        }
        object.sketch = self.sketch;
        line.rest.iter().eq(&self.ending).then_some(())
    }

    #[inline(always)]
    fn read_one<'a>(&self, mut line: Walk<'a>, wanted: usize, unwanted: [u8; 3]) -> Option<&'a [u8]> {
        let (before, [gap, after @ ..]) = self.gaps.split_at_checked(wanted)? else { return None };
        for gap in before {
            gap.skip(&mut line)?;
        }
        line.skip(&gap.before)?;
        let start = line.rest;
        line.skip_string(unwanted)?;
        let (_quote, found) = line.since(start).split_last()?;
        for gap in after {
            gap.skip(&mut line)?;
        }
        line.rest.iter().eq(&self.ending).then_some(found)
    }
}

impl Gap {
    #[inline(always)]
    fn skip(&self, line: &mut Walk<'_>) -> Option<()> {
        line.skip(&self.before)?;
        match self.kind {
            Kind::String => line.skip_string([]),
            Kind::Nested => line.skip_nested(),
            Kind::Word => line.skip_word(),
        }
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
        assert_eq!((layouts.0.attempts, layouts.0.surprises), (3, 0));
    }
}
