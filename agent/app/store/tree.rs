//! A MessagePack document of which only the maps that are looked into are decoded. A whole snapshot, decoded to generic
//! values, would take many times the agent's memory.

use anyhow::{Context, bail};
use serde::de::{DeserializeOwned, IgnoredAny};

#[derive(Clone, Debug)]
pub enum Node<'a> {
    Encoded(&'a [u8]),
    Map(Vec<(String, Node<'a>)>),
    List(Vec<Node<'a>>),
    Text(&'static str),
}

impl<'a> Node<'a> {
    pub fn empty() -> Node<'a> {
        Node::Map(Vec::new())
    }

    /// It must be a map with text for keys.
    pub fn members(&mut self) -> anyhow::Result<&mut Vec<(String, Node<'a>)>> {
        if let Node::Encoded(mut rest) = *self {
            let length = rmp::decode::read_map_len(&mut rest).context("a map was expected")?;
            let member = |_| Ok((rmp_serde::from_read(&mut rest)?, Node::Encoded(split_value(&mut rest)?)));
            *self = Node::Map((0..length).map(member).collect::<anyhow::Result<_>>()?);
        }
        match self {
            Node::Map(members) => Ok(members),
            _ => bail!("a map was expected"),
        }
    }

    pub fn get(&mut self, key: &str) -> anyhow::Result<Option<&mut Node<'a>>> {
        Ok(self.members()?.iter_mut().find(|(name, _)| name == key).map(|(_, node)| node))
    }

    pub fn take(&mut self, key: &str) -> anyhow::Result<Option<Node<'a>>> {
        Ok(self.members()?.extract_if(.., |(name, _)| name == key).next().map(|(_, node)| node))
    }

    /// The node at the end of a path of keys. Those that are missing are added, as empty maps.
    pub fn at(&mut self, path: &[&str]) -> anyhow::Result<&mut Node<'a>> {
        let Some((key, rest)) = path.split_first() else { return Ok(self) };
        let members = self.members()?;
        let index = members.iter().position(|(name, _)| name == key).unwrap_or_else(|| {
            members.push(((*key).to_owned(), Node::empty()));
            members.len() - 1
        });
        members[index].1.at(rest)
    }

    pub fn decode<T: DeserializeOwned>(&self) -> anyhow::Result<T> {
        let mut encoded = Vec::new();
        self.write(&mut encoded)?;
        Ok(rmp_serde::from_slice(&encoded)?)
    }

    pub fn write(&self, out: &mut Vec<u8>) -> anyhow::Result<()> {
        match self {
            Node::Encoded(bytes) => out.extend_from_slice(bytes),
            Node::Text(text) => rmp::encode::write_str(out, text)?,
            Node::List(items) => {
                rmp::encode::write_array_len(out, items.len().try_into()?)?;
                items.iter().try_for_each(|item| item.write(out))?;
            }
            Node::Map(members) => {
                rmp::encode::write_map_len(out, members.len().try_into()?)?;
                for (key, node) in members {
                    rmp::encode::write_str(out, key)?;
                    node.write(out)?;
                }
            }
        }
        Ok(())
    }
}

/// Takes one whole value off the front of `rest`.
fn split_value<'a>(rest: &mut &'a [u8]) -> anyhow::Result<&'a [u8]> {
    let whole = *rest;
    rmp_serde::from_read::<_, IgnoredAny>(&mut *rest)?;
    Ok(&whole[..whole.len() - rest.len()])
}
