//! Reads an event in one pass.
//!
//! For a tag inside the object, serde's derive first copies the whole object, which would be most of the cost
//! of a replay. `type` is always written first, so the rest can go straight into its variant.

use std::fmt;

use serde::de::value::{EnumAccessDeserializer, MapAccessDeserializer, StrDeserializer};
use serde::de::{DeserializeSeed, EnumAccess, Error, MapAccess, VariantAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{Event, Variants};

/// Declares `Event`, and a twin whose derive takes the variant and its fields from [`Rest`].
macro_rules! events {
    ($($variants:tt)+) => {
        #[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
        #[serde(tag = "type")]
        pub enum Event { $($variants)+ }

        #[derive(Deserialize)]
        #[serde(remote = "Event")]
        pub(super) enum Variants { $($variants)+ }
    };
}

pub(super) use events;

/// A string that is borrowed from the input where it can be.
#[derive(Deserialize)]
struct Word<'a>(#[serde(borrow)] std::borrow::Cow<'a, str>);

/// An object whose `type` has been read.
struct Rest<'de, M> {
    event_type: Word<'de>,
    fields: M,
}

impl<'de> Deserialize<'de> for Event {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(EventVisitor)
    }
}

struct EventVisitor;

impl<'de> Visitor<'de> for EventVisitor {
    type Value = Event;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object that starts with `type`")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<Event, M::Error> {
        match map.next_entry::<Word, Word>()? {
            Some((Word(key), event_type)) if key == "type" => {
                Variants::deserialize(EnumAccessDeserializer::new(Rest { event_type, fields: map }))
            }
            _ => Err(Error::missing_field("type")),
        }
    }
}

impl<'de, M: MapAccess<'de>> EnumAccess<'de> for Rest<'de, M> {
    type Error = M::Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), M::Error> {
        let Word(name) = &self.event_type;
        let variant = seed.deserialize(StrDeserializer::<M::Error>::new(name))?;
        Ok((variant, self))
    }
}

impl<'de, M: MapAccess<'de>> VariantAccess<'de> for Rest<'de, M> {
    type Error = M::Error;

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, M::Error> {
        seed.deserialize(MapAccessDeserializer::new(self.fields))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, M::Error> {
        visitor.visit_map(self.fields)
    }

    fn unit_variant(self) -> Result<(), M::Error> {
        Err(Error::custom("every event has fields"))
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, _: V) -> Result<V::Value, M::Error> {
        Err(Error::custom("an event's fields have names"))
    }
}
