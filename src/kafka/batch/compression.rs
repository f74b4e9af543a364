//! Kafka's five compression settings.

use std::io::{self, Read, Write};

use bytes::Buf;
use lz4_flex::frame::{BlockMode, BlockSize, FrameDecoder, FrameEncoder, FrameInfo};
use zstd::zstd_safe::{DCtx, ResetDirective};

use super::Error;

pub const MAX_DECOMPRESSED_BYTES: usize = 128 << 20;

/// Java frames snappy as this, two version numbers, and blocks that each have a length in front.
const XERIAL_MAGIC: &[u8] = b"\x82SNAPPY\0";
/// Three bytes stand for 64 at most.
const SNAPPY_BEST_RATIO: usize = 22;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Compression {
    #[default]
    None,
    Gzip,
    Snappy,
    Lz4,
    Zstd,
}

impl Compression {
    pub const ALL: [Self; 5] = [Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd];

    pub(super) fn from_id(id: i16) -> Result<Self, Error> {
        Self::ALL.get(id as usize).copied().ok_or_else(|| Error::Damaged(format!("compression {id} is unknown")))
    }

    /// Appends `input`, compressed for speed or, with `tightly`, for size.
    pub fn compress(self, input: &[u8], tightly: bool, out: &mut Vec<u8>) -> io::Result<()> {
        match self {
            Self::None => out.write_all(input),
            Self::Gzip => {
                let level = if tightly { flate2::Compression::best() } else { flate2::Compression::fast() };
                let mut encoder = flate2::write::GzEncoder::new(out, level);
                encoder.write_all(input)?;
                encoder.try_finish()
            }
            Self::Snappy => out.write_all(&snap::raw::Encoder::new().compress_vec(input)?),
            Self::Lz4 => {
                let frame = FrameInfo::new().block_size(BlockSize::Max64KB).block_mode(BlockMode::Independent);
                let mut encoder = FrameEncoder::with_frame_info(frame, out);
                encoder.write_all(input)?;
                Ok(encoder.try_finish()?)
            }
            Self::Zstd => out.write_all(&zstd::bulk::compress(input, if tightly { 19 } else { 1 })?),
        }
    }
}

/// Keeps its buffer from one batch to the next.
#[derive(Default)]
pub struct Decompressor {
    buffer: Vec<u8>,
    zstd: Option<DCtx<'static>>,
}

impl Decompressor {
    pub(super) fn decompress<'a>(&'a mut self, compression: Compression, input: &'a [u8]) -> Result<&'a [u8], Error> {
        let out = &mut self.buffer;
        out.clear();
        let outcome = match compression {
            Compression::None => return Ok(input),
            Compression::Gzip => read_capped(flate2::bufread::MultiGzDecoder::new(input), out),
            Compression::Snappy => unsnap(input, out),
            Compression::Lz4 => read_capped(FrameDecoder::new(input), out),
            Compression::Zstd => {
                let context = self.zstd.get_or_insert_with(DCtx::create);
                context.reset(ResetDirective::SessionOnly).ok();
                read_capped(zstd::stream::read::Decoder::with_context(input, context), out)
            }
        };
        match outcome {
            Ok(()) => Ok(out),
            Err(error) if error.kind() == io::ErrorKind::FileTooLarge => Err(Error::TooLarge),
            Err(error) => Err(Error::Damaged(format!("{compression:?} does not decompress: {error}"))),
        }
    }
}

fn within_cap(bytes: usize) -> io::Result<()> {
    if bytes > MAX_DECOMPRESSED_BYTES { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(()) }
}

fn read_capped(decoder: impl Read, out: &mut Vec<u8>) -> io::Result<()> {
    within_cap(decoder.take(MAX_DECOMPRESSED_BYTES as u64 + 1).read_to_end(out)?)
}

fn unsnap(input: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
    let mut block = |block: &[u8]| {
        let (start, end) = (out.len(), out.len() + snap::raw::decompress_len(block)?);
        within_cap(end)?;
        if end - start > block.len() * SNAPPY_BEST_RATIO {
            return Err(io::Error::other("a block claims more than it can hold"));
        }
        out.resize(end, 0);
        snap::raw::Decoder::new().decompress(block, &mut out[start..])?;
        Ok(())
    };
    let Some(mut framed) = input.strip_prefix(XERIAL_MAGIC) else { return block(input) };
    let _versions = framed.try_get_u64()?;
    while !framed.is_empty() {
        let length = framed.try_get_u32()? as usize;
        block(framed.split_off(..length).ok_or(io::ErrorKind::UnexpectedEof)?)?;
    }
    Ok(())
}
