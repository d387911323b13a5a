//! Lets one set of serde types read both JSON and Avro of any writer's schema.

use std::cell::Cell;
use std::fmt;
use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error, IgnoredAny, IntoDeserializer, MapAccess, SeqAccess,
    VariantAccess, Visitor,
};

/// Avro can state a list of billions in a few bytes. So each value is paid for, and one that is kept costs more.
const BUDGET: u64 = 100_000_000;
const KEPT_ITEM: u64 = 50;

thread_local! {
    /// serde has no way to pass this down.
    static LEFT: Cell<u64> = const { Cell::new(BUDGET) };
}

/// Runs `decode` with a fresh budget. `None` if that ran out.
pub fn within_budget<T>(decode: impl FnOnce() -> T) -> Option<T> {
    LEFT.set(BUDGET);
    Some(decode()).filter(|_| LEFT.get() > 0)
}

fn pay<E: Error>(cost: u64) -> Result<(), E> {
    LEFT.set(LEFT.get().saturating_sub(cost));
    if LEFT.get() > 0 { Ok(()) } else { Err(E::custom("too many values")) }
}

/// A value that may be null. It asks the format what comes next, so it fits whatever a version's Avro schema calls a
/// record, and whether or not the field is a union there.
pub struct Lenient<T>(pub Option<T>);

impl<T> Default for Lenient<T> {
    fn default() -> Lenient<T> {
        Lenient(None)
    }
}

impl Lenient<i64> {
    /// Hudi writes -1 for a figure that it does not know.
    pub fn count(&self) -> u64 {
        self.0.and_then(|number| number.try_into().ok()).unwrap_or(0)
    }
}

impl<T> Lenient<Vec<Lenient<T>>> {
    pub fn items(self) -> impl Iterator<Item = T> {
        self.0.into_iter().flatten().filter_map(|item| item.0)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Lenient<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Lenient<T>, D::Error> {
        input.deserialize_any(Anything(PhantomData)).map(Lenient)
    }
}

struct Anything<T>(PhantomData<T>);

macro_rules! pass_on {
    ($($visit:ident: $kind:ty),+) => {$(
        fn $visit<E: Error>(self, value: $kind) -> Result<Option<T>, E> {
            T::deserialize(value.into_deserializer()).map(Some)
        }
    )+};
}

impl<'de, T: Deserialize<'de>> Visitor<'de> for Anything<T> {
    type Value = Option<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Hudi's metadata")
    }

    pass_on!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_str: &str, visit_string: String);

    fn visit_unit<E: Error>(self) -> Result<Option<T>, E> {
        Ok(None)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Option<T>, A::Error> {
        T::deserialize(SeqAccessDeserializer::new(Paying(items))).map(Some)
    }

    fn visit_map<A: MapAccess<'de>>(self, members: A) -> Result<Option<T>, A::Error> {
        T::deserialize(MapAccessDeserializer::new(Skipping(members))).map(Some)
    }
}

struct Paying<A>(A);

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Paying<A> {
    type Error = A::Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, A::Error> {
        pay(KEPT_ITEM).and_then(|()| self.0.next_element_seed(seed))
    }
}

/// apache-avro cannot ignore a field that holds a record or an enum, since it gives their names only to one who asks
/// for an identifier. This wraps a record on its way to a struct, and passes over such fields with [`Skip`].
struct Skipping<T>(T);

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Skipping<A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error> {
        self.0.next_key_seed(seed)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.0.next_value_seed(Skipping(seed))
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Skipping<S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<S::Value, D::Error> {
        self.0.deserialize(Skipping(input))
    }
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Skipping<D> {
    type Error = D::Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.0.deserialize_any(visitor)
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
        self.0.deserialize_any(Skip).and_then(|()| visitor.visit_unit())
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct newtype_struct
        seq tuple tuple_struct map struct enum identifier
    }
}

struct Skip;
struct SkipName;

impl<'de> DeserializeSeed<'de> for Skip {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        pay(1).and_then(|()| input.deserialize_any(Skip))
    }
}

impl<'de> DeserializeSeed<'de> for SkipName {
    type Value = IgnoredAny;

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<IgnoredAny, D::Error> {
        input.deserialize_identifier(IgnoredAny)
    }
}

macro_rules! pass_over {
    ($($visit:ident: $kind:ty),+) => {$(
        fn $visit<E: Error>(self, _: $kind) -> Result<(), E> {
            Ok(())
        }
    )+};
}

impl<'de> Visitor<'de> for Skip {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("anything")
    }

    pass_over!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str, visit_bytes: &[u8]);

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(Skip)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        while members.next_entry_seed(SkipName, Skip)?.is_some() {}
        Ok(())
    }

    fn visit_enum<A: EnumAccess<'de>>(self, choice: A) -> Result<(), A::Error> {
        choice.variant_seed(SkipName)?.1.unit_variant()
    }
}
