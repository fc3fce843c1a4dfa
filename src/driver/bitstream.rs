//! LLVM's bitstream format, which holds bitcode and clang's precompiled headers.

/// How one operand of an abbreviated record is written.
#[derive(Clone, Copy)]
enum Operand {
    Literal(u64),
    Fixed(u64),
    Variable(u64),
    Array,
    Char6,
    Blob,
}

struct Bits<'a> {
    bytes: &'a [u8],
    at: usize,
}

pub(super) enum Item<'a> {
    Block {
        id: u64,
        width: u64,
        body: &'a [u8],
    },
    /// Its code and operands, and its blob.
    Record(Vec<u64>, &'a [u8]),
}

impl<'a> Bits<'a> {
    fn fixed(&mut self, width: u64) -> Option<u64> {
        (0..width.min(64)).try_fold(0, |value, place| {
            let bit = self.bytes.get(self.at / 8)? >> (self.at % 8) & 1;
            self.at += 1;
            Some(value | u64::from(bit) << place)
        })
    }

    fn variable(&mut self, width: u64) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(width.checked_sub(1).filter(|it| *it > 0)? as usize) {
            value |= self.fixed(width - 1)? << shift;
            if self.fixed(1)? == 0 {
                return Some(value);
            }
        }
        None
    }

    /// That many bytes, which lie between word boundaries.
    fn bytes(&mut self, length: u64) -> Option<&'a [u8]> {
        let start = self.at.next_multiple_of(32) / 8;
        let bytes = self.bytes.get(start..)?.get(..length as usize)?;
        self.at = (start + bytes.len()).next_multiple_of(4) * 8;
        Some(bytes)
    }

    fn scalar(&mut self, operand: Operand) -> Option<u64> {
        const CHAR6: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
        match operand {
            Operand::Literal(value) => Some(value),
            Operand::Fixed(width) => self.fixed(width),
            Operand::Variable(width) => self.variable(width),
            Operand::Char6 => Some(CHAR6[self.fixed(6)? as usize].into()),
            Operand::Array | Operand::Blob => None,
        }
    }

    fn array(&mut self, element: Operand) -> Option<Vec<u64>> {
        let length = self.variable(6).filter(|length| *length as usize <= self.bytes.len() * 8)?;
        (0..length).map(|_| self.scalar(element)).collect()
    }

    fn operand(&mut self) -> Option<Operand> {
        if self.fixed(1)? == 1 {
            return self.variable(8).map(Operand::Literal);
        }
        match self.fixed(3)? {
            1 => self.variable(5).map(Operand::Fixed),
            2 => self.variable(5).map(Operand::Variable),
            3 => Some(Operand::Array),
            4 => Some(Operand::Char6),
            5 => Some(Operand::Blob),
            _ => None,
        }
    }

    fn record(&mut self, abbreviation: &[Operand]) -> Option<Item<'a>> {
        let (mut values, mut blob, mut operands) = (Vec::new(), &[][..], abbreviation.iter());
        while let Some(operand) = operands.next() {
            match operand {
                Operand::Array => values.extend(self.array(*operands.next()?)?),
                Operand::Blob => blob = self.variable(6).and_then(|length| self.bytes(length))?,
                scalar => values.push(self.scalar(*scalar)?),
            }
        }
        Some(Item::Record(values, blob))
    }
}

/// What a block holds, where each item opens with an id of `width` bits.
pub(super) fn items(bytes: &[u8], width: u64) -> Option<Vec<Item<'_>>> {
    let (mut bits, mut items, mut abbreviations) = (Bits { bytes, at: 0 }, Vec::new(), Vec::new());
    while let Some(id @ 1..) = bits.fixed(width) {
        match id {
            1 => {
                let (id, width) = (bits.variable(8)?, bits.variable(4)?);
                let words = u32::from_le_bytes(bits.bytes(4)?.try_into().ok()?);
                items.push(Item::Block { id, width, body: bits.bytes(4 * u64::from(words))? });
            }
            2 => {
                let operands = (0..bits.variable(5)?).map(|_| bits.operand());
                abbreviations.push(operands.collect::<Option<Vec<_>>>()?);
            }
            3 => items.push(bits.record(&[
                Operand::Variable(6),
                Operand::Array,
                Operand::Variable(6),
            ])?),
            _ => items.push(bits.record(abbreviations.get(id as usize - 4)?)?),
        }
    }
    Some(items)
}

/// What the first block with the id `wanted` holds.
pub(super) fn block<'a>(among: &[Item<'a>], wanted: u64) -> Option<Vec<Item<'a>>> {
    among.iter().find_map(|item| match item {
        Item::Block { id, width, body } if *id == wanted => items(body, *width),
        _ => None,
    })
}
