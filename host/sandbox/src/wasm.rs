//! A module's bytes: told apart by content, decompressed under a limit, and named by digest.

use std::io::{Read, Write};

use tenon_core::hash;
use tenon_core::message::clip;
use tenon_core::units::show_bytes;
use wasm_encoder::{CustomSection, Section};
use wasmparser::{Parser, Payload};

use crate::limits::MODULE_BYTES;

/// Why a module cannot be run, as a clause about "it".
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{cause}")]
pub struct InvalidModule {
    cause: String,
    /// Whether the cause lies with this machine rather than the module, so that trying again could help.
    pub is_transient: bool,
}

impl InvalidModule {
    /// A verdict on the module itself, which is final.
    pub fn new(cause: impl AsRef<str>) -> Self {
        Self { cause: clip(&cause.as_ref().split_whitespace().collect::<Vec<_>>().join(" "), 700), is_transient: false }
    }

    /// A failure of the compiler or the machine, which is worth another try.
    pub(crate) fn transient(cause: impl AsRef<str>) -> Self {
        Self { is_transient: true, ..Self::new(cause) }
    }
}

/// An uncompressed component.
#[derive(Clone)]
pub struct Wasm {
    /// The component.
    pub bytes: Vec<u8>,
    /// `sha256:` and the hash of those bytes.
    pub digest: String,
}

impl Wasm {
    /// Takes a component as it is, or compressed with gzip or zstd.
    pub fn unpack(packed: &[u8]) -> Result<Self, InvalidModule> {
        let bytes = match packed {
            [0x1F, 0x8B, ..] => read_limited(flate2::read::MultiGzDecoder::new(packed), "gzip")?,
            [0x28, 0xB5, 0x2F, 0xFD, ..] => {
                read_limited(zstd::Decoder::with_buffer(packed).map_err(|error| damaged("zstd", error))?, "zstd")?
            }
            _ => read_limited(packed, "plain")?,
        };
        let build = "build it with cargo build --release --target wasm32-wasip2";
        match bytes[..] {
            [0, b'a', b's', b'm', _, _, 1, 0, ..] => Ok(Self { digest: hash::digest(&bytes), bytes }),
            [0, b'a', b's', b'm', 1, 0, 0, 0, ..] => {
                Err(InvalidModule::new(format!("it is a core module, not a component: {build}")))
            }
            [] => Err(InvalidModule::new(format!("it is empty: {build}"))),
            _ => Err(InvalidModule::new(format!("it is not WebAssembly, nor gzip or zstd of it: {build}"))),
        }
    }

    /// Reads a component from a file, which may be compressed.
    pub fn read(file: &std::path::Path) -> Result<Self, InvalidModule> {
        let opened = std::fs::File::open(file).map_err(|error| InvalidModule::new(error.to_string()));
        let unpacked = opened.and_then(|opened| read_limited(opened, "plain")).and_then(|packed| Self::unpack(&packed));
        unpacked.map_err(|cause| InvalidModule::new(format!("{} cannot be run: {cause}", file.display())))
    }

    /// The content of each custom section of this name, leaving out those of the modules inside the component.
    pub fn custom_sections(&self, name: &str) -> Result<Vec<&[u8]>, InvalidModule> {
        let (mut found, mut depth) = (Vec::new(), 0);
        for payload in Parser::new(0).parse_all(&self.bytes) {
            match payload.map_err(|error| InvalidModule::new(format!("it is damaged ({error}): get it again")))? {
                Payload::Version { .. } => depth += 1,
                Payload::End(_) => depth -= 1,
                Payload::CustomSection(section) if depth == 1 && section.name() == name => found.push(section.data()),
                _ => {}
            }
        }
        Ok(found)
    }

    /// The same component with one more custom section, and so with another digest.
    pub fn with_custom_section(mut self, name: &str, content: &[u8]) -> Self {
        CustomSection { name: name.into(), data: content.into() }.append_to(&mut self.bytes);
        Self { digest: hash::digest(&self.bytes), ..self }
    }

    /// As small as it gets, for a ConfigMap.
    pub fn compress(&self) -> std::io::Result<Vec<u8>> {
        self.compress_at(19)
    }

    /// Compresses it well enough to keep in memory and to store.
    pub fn compress_quickly(&self) -> std::io::Result<Vec<u8>> {
        self.compress_at(3)
    }

    fn compress_at(&self, level: i32) -> std::io::Result<Vec<u8>> {
        let mut encoder = zstd::Encoder::new(Vec::new(), level)?;
        encoder.set_pledged_src_size(Some(self.bytes.len() as u64))?;
        encoder.write_all(&self.bytes)?;
        encoder.finish()
    }
}

fn damaged(format: &str, error: std::io::Error) -> InvalidModule {
    InvalidModule::new(format!("its {format} data is damaged ({error}): compress it again"))
}

fn read_limited(reader: impl Read, format: &str) -> Result<Vec<u8>, InvalidModule> {
    let mut bytes = Vec::new();
    reader.take(MODULE_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|error| damaged(format, error))?;
    if bytes.len() > MODULE_BYTES {
        let limit = show_bytes(MODULE_BYTES);
        return Err(InvalidModule::new(format!(
            "it is larger than {limit} uncompressed: build it for release, and strip it"
        )));
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digest_is_that_of_the_uncompressed_component() {
        let plain = Wasm::unpack(&wat::parse_str("(component)").unwrap()).unwrap();
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(&plain.bytes).unwrap();
        for packed in [gzip.finish().unwrap(), plain.compress().unwrap()] {
            assert_eq!(Wasm::unpack(&packed).unwrap().digest, plain.digest);
            assert!(Wasm::unpack(&packed[..packed.len() - 6]).err().unwrap().cause.contains("damaged"));
        }
    }
}
