//! Splitting a text stream into blocks of complete rows, which can be parsed in parallel.

use std::io::Read;

use crate::{Error, Result, input::Input};

/// The number of bytes per read.
pub(super) const BLOCK_SIZE: usize = 1 << 20;
/// The maximum row length in bytes. The longest real synopses are under 1% of this.
const MAX_ROW_LENGTH: usize = 16 << 20;

/// A sequence of complete rows.
pub(super) struct Block {
    pub(super) text: String,
    /// The 1-based line number in the file at which `text` starts.
    pub(super) first_line: i64,
    pub(super) newline_count: usize,
}

/// Reads the blocks of one file in order.
pub(super) struct BlockReader<'a> {
    input: &'a Input,
    reader: &'a mut dyn Read,
    newline: u8,
    /// Returns the byte offset after the last complete row of a text.
    find_boundary: &'a dyn Fn(&str) -> usize,
    /// The bytes read after the end of the last block.
    remainder: Vec<u8>,
    next_line: i64,
}

impl<'a> BlockReader<'a> {
    pub(super) fn new(
        input: &'a Input,
        reader: &'a mut dyn Read,
        newline: u8,
        find_boundary: &'a dyn Fn(&str) -> usize,
    ) -> Self {
        Self { input, reader, newline, find_boundary, remainder: Vec::new(), next_line: 1 }
    }

    /// Reads up to `max_count` blocks. The result is empty at the end of the file.
    pub(super) fn read_batch(&mut self, max_count: usize) -> Result<Vec<Block>> {
        let mut blocks = Vec::new();
        while blocks.len() < max_count
            && let Some(block) = self.read_block()?
        {
            blocks.push(block);
        }
        Ok(blocks)
    }

    fn read_block(&mut self) -> Result<Option<Block>> {
        let mut bytes = std::mem::take(&mut self.remainder);
        loop {
            bytes.reserve(BLOCK_SIZE);
            let byte_count = (&mut self.reader)
                .take(BLOCK_SIZE as u64)
                .read_to_end(&mut bytes)
                .map_err(|error| Error::unreadable(self.input, error))?;
            let is_eof = byte_count < BLOCK_SIZE;
            let text = self.validate_utf8(&bytes, is_eof)?;

            let boundary = if is_eof { text.len() } else { (self.find_boundary)(text) };
            if boundary > 0 {
                let newline_count = self.count_newlines(&bytes[..boundary]);
                let text = text[..boundary].into();
                let block = Block { text, first_line: self.next_line, newline_count };
                self.next_line += newline_count as i64;
                bytes.drain(..boundary);
                self.remainder = bytes;
                return Ok(Some(block));
            }
            if is_eof {
                return Ok(None);
            }
            if bytes.len() > MAX_ROW_LENGTH {
                let message = format!(
                    "the row is longer than {} MiB. Look for an unclosed quote or missing newlines",
                    MAX_ROW_LENGTH >> 20
                );
                return Err(Error::line(self.input, self.next_line, message));
            }
        }
    }

    /// Returns `bytes` as text. Unless `is_eof`, an incomplete final character is left out.
    fn validate_utf8<'b>(&self, bytes: &'b [u8], is_eof: bool) -> Result<&'b str> {
        match str::from_utf8(bytes) {
            Ok(text) => Ok(text),
            Err(error) if error.error_len().is_none() && !is_eof => {
                Ok(bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid()))
            }
            Err(error) => {
                let newline_count = self.count_newlines(&bytes[..error.valid_up_to()]);
                let message = "the text is not UTF-8. Save the file as UTF-8, or name its \
                    encoding in the settings, as in `encoding = \"windows-1252\"`";
                Err(Error::line(self.input, self.next_line + newline_count as i64, message))
            }
        }
    }

    fn count_newlines(&self, bytes: &[u8]) -> usize {
        memchr::memchr_iter(self.newline, bytes).count()
    }
}
