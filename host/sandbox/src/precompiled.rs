//! Machine code that is appended to the program's own file, so that a new host need not compile its bundled modules.
//!
//! Such code runs natively, so it is read from nowhere but the file of the running program. Whoever can change that
//! file has the process already. After the program come the entries, and then a trailer:
//!
//! ```text
//! entry:    digest (71 bytes) | length (8) | the code, compressed with zstd
//! trailer:  where the first entry starts (8) | MAGIC
//! ```

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;

use tempfile::NamedTempFile;

use crate::tuning;
use crate::wasm::Wasm;

const MAGIC: [u8; 16] = *b"tenon-compiled-1";
const TRAILER_BYTES: u64 = 8 + MAGIC.len() as u64;
const DIGEST_BYTES: usize = "sha256:".len() + 64;

/// The file of the running program. On Linux it stays that, even after an upgrade has replaced the file.
pub fn own_program() -> io::Result<PathBuf> {
    Some(PathBuf::from("/proc/self/exe")).filter(|path| path.exists()).map_or_else(std::env::current_exe, Ok)
}

/// Replaces the running program's file by one that holds the code of just these modules.
pub fn embed(modules: &[Wasm]) -> wasmtime::Result<()> {
    let engine = tuning::portable_engine()?;
    let compile = |wasm: &Wasm| Ok((wasm.digest.clone(), engine.precompile_component(&wasm.bytes)?));
    let entries = modules.iter().map(compile).collect::<wasmtime::Result<Vec<_>>>()?;
    let path = std::env::current_exe()?;
    let (program, mut copy) = (File::open(&path)?, NamedTempFile::new_in(path.parent().unwrap_or(&path))?);
    copy.as_file().set_permissions(program.metadata()?.permissions())?;
    write(program, &entries, &mut copy)?;
    Ok(copy.persist(path).map(drop)?)
}

/// The code that the running program holds for this module. It may still be for another processor.
pub(crate) fn find(digest: &str) -> Option<Vec<u8>> {
    read(File::open(own_program().ok()?).ok()?, digest).ok().flatten()
}

fn write(mut program: impl Read + Seek, entries: &[(String, Vec<u8>)], mut to: impl Write) -> io::Result<()> {
    let start = entries_of(&mut program)?.start;
    program.rewind()?;
    io::copy(&mut program.take(start), &mut to)?;
    for (digest, code) in entries {
        let packed = zstd::encode_all(&code[..], 9)?;
        to.write_all(&[digest.as_bytes(), &(packed.len() as u64).to_le_bytes(), &packed].concat())?;
    }
    to.write_all(&[&start.to_le_bytes()[..], &MAGIC].concat())
}

fn read(mut program: impl Read + Seek, digest: &str) -> io::Result<Option<Vec<u8>>> {
    let entries = entries_of(&mut program)?;
    let mut next = entries.start;
    while next < entries.end {
        program.seek(SeekFrom::Start(next))?;
        let is_wanted = bytes::<DIGEST_BYTES>(&mut program)? == digest.as_bytes();
        let length = u64::from_le_bytes(bytes(&mut program)?);
        if is_wanted {
            return zstd::decode_all(program.take(length)).map(Some);
        }
        next = program.stream_position()?.saturating_add(length);
    }
    Ok(None)
}

/// Where the entries are. In a program that has none, this is the empty range at its end.
fn entries_of(program: &mut (impl Read + Seek)) -> io::Result<std::ops::Range<u64>> {
    let end = program.seek(SeekFrom::End(-(TRAILER_BYTES as i64)))?;
    let start = u64::from_le_bytes(bytes(program)?);
    Ok(if bytes(program)? == MAGIC { start..end } else { end + TRAILER_BYTES..end + TRAILER_BYTES })
}

fn bytes<const COUNT: usize>(from: &mut impl Read) -> io::Result<[u8; COUNT]> {
    let mut bytes = [0; COUNT];
    from.read_exact(&mut bytes).map(|()| bytes)
}

#[cfg(test)]
mod tests {
    use std::io::Cursor;

    use tenon_core::hash::digest;

    use super::*;

    #[test]
    fn entries_are_found_by_digest_and_replace_earlier_ones() {
        let with = |program: &[u8], names: &[&str]| {
            let entries: Vec<_> = names.iter().map(|name| (digest(name.as_bytes()), name.as_bytes().into())).collect();
            let mut written = Vec::new();
            write(Cursor::new(program), &entries, &mut written).map(|()| written).unwrap()
        };
        let found = |program: &[u8], name: &str| read(Cursor::new(program), &digest(name.as_bytes())).unwrap();
        let program = [7; 100];
        let first = with(&program, &["a", "b"]);
        assert_eq!([found(&program, "a"), found(&first, "b"), found(&first, "c")], [None, Some(b"b".into()), None]);
        assert_eq!(with(&first, &["c"]), with(&program, &["c"]));
    }
}
