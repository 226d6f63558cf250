//! A position in the text. It always rests on the start of a token, so there is no lexer pass.

use std::borrow::Cow;

use crate::Result;

const KEYWORD: u8 = 1;
const NAME: u8 = 2;

const CLASSES: [u8; 256] = {
    let mut classes = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        classes[byte] = match byte as u8 {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' => KEYWORD | NAME,
            b'.' | b'$' | b'-' | 0x80.. => NAME,
            _ => 0,
        };
        byte += 1;
    }
    classes
};

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    text: &'a str,
    pub at: usize,
    /// The line of the next token.
    pub line: u32,
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str, at: usize, line: u32) -> Self {
        let mut cursor = Self { text, at, line };
        cursor.advance(0);
        cursor
    }

    /// `at` must be the start of a token.
    pub fn moved_to(self, at: usize, line: u32) -> Self {
        Self { at, line, ..self }
    }

    /// The first byte of the next token; 0 at the end.
    #[inline(always)]
    pub fn peek(&self) -> u8 {
        self.peek_at(0)
    }

    #[inline(always)]
    pub fn peek_at(&self, ahead: usize) -> u8 {
        self.text.as_bytes().get(self.at + ahead).copied().unwrap_or(0)
    }

    #[inline(always)]
    pub fn rest(&self) -> &'a [u8] {
        self.text.as_bytes().get(self.at..).unwrap_or_default()
    }

    pub fn at_end(&self) -> bool {
        self.at >= self.text.len()
    }

    /// The text between two positions that lie beside ASCII characters.
    #[inline]
    pub fn slice(&self, range: std::ops::Range<usize>) -> &'a str {
        &self.text[range]
    }

    /// Passes that many bytes, and the blanks and comments after them.
    #[inline(always)]
    pub fn advance(&mut self, length: usize) {
        self.at += length;
        let mut next = self.peek();
        if next == b' ' {
            self.at += 1;
            next = self.peek();
        }
        if next <= b' ' || next == b';' {
            self.skip_blanks();
        }
    }

    fn skip_blanks(&mut self) {
        let (bytes, mut at) = (self.text.as_bytes(), self.at);
        if let [b'\n', b' ', b' ', b'%' | b'a'..=b'z', ..] = self.rest() {
            (self.at, self.line) = (at + 3, self.line + 1);
            return;
        }
        while let Some(&byte) = bytes.get(at) {
            match byte {
                b' ' | b'\t' | b'\r' => {}
                b'\n' => self.line += 1,
                b';' => at += line_length(&bytes[at..]) - 1,
                0 if at + 1 == bytes.len() => {}
                _ => break,
            }
            at += 1;
        }
        self.at = at;
    }

    /// The line of the last token that was passed since `start`.
    pub fn line_before(&self, start: Self) -> u32 {
        if self.line == start.line {
            return self.line;
        }
        let lines = self.slice(start.at..self.at).lines().rev();
        let is_blank = |line: &&str| matches!(line.trim_start().as_bytes(), [] | [b';', ..]);
        start.line + lines.skip_while(is_blank).count().saturating_sub(1) as u32
    }

    /// Passes text that may span lines.
    fn advance_over_lines(&mut self, length: usize) {
        self.line += memchr::memchr_iter(b'\n', &self.rest()[..length]).count() as u32;
        self.advance(length);
    }

    #[inline(always)]
    pub fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        if found {
            self.advance(1);
        }
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, byte: u8) -> Result<()> {
        if self.eat(byte) { Ok(()) } else { self.missing(byte) }
    }

    #[cold]
    fn missing(&self, byte: u8) -> Result<()> {
        self.unexpected(&format!("`{}`", char::from(byte)))
    }

    /// The error for a token that is not `wanted`.
    #[cold]
    pub fn unexpected<T>(&self, wanted: &str) -> Result<T> {
        ensure!(!self.at_end(), "expected {wanted}, found the end of the input");
        let token = self.text.get(self.at..).unwrap_or_default().chars().take(40);
        let ends = |c: char| c.is_ascii_whitespace() || ",()".contains(c);
        let token = token.enumerate().take_while(|&(at, c)| at == 0 || !ends(c));
        let token: String =
            token.map(|(_, c)| if c.is_control() { '\u{fffd}' } else { c }).collect();
        bail!("expected {wanted}, found `{token}`")
    }

    #[inline(always)]
    fn run(&self, skipped: usize, class: u8) -> &'a [u8] {
        let rest = self.text.as_bytes().get(self.at + skipped..).unwrap_or_default();
        let length = rest.iter().position(|&byte| CLASSES[usize::from(byte)] & class == 0);
        &rest[..length.unwrap_or(rest.len())]
    }

    /// The keyword that comes next; empty if none does.
    #[inline(always)]
    pub fn peek_word(&self) -> &'a [u8] {
        self.run(0, KEYWORD)
    }

    /// The characters of a name, from that many bytes ahead.
    #[inline(always)]
    pub fn peek_name(&self, skipped: usize) -> &'a [u8] {
        self.run(skipped, NAME)
    }

    /// Whether the byte that far ahead would continue a name.
    #[inline(always)]
    pub fn continues_at(&self, ahead: usize) -> bool {
        CLASSES[usize::from(self.peek_at(ahead))] != 0
    }

    #[inline(always)]
    pub fn eat_word(&mut self, word: &str) -> bool {
        let found = self.rest().starts_with(word.as_bytes())
            && !self.continues_at(word.len())
            && self.peek_at(word.len()) != b':';
        if found {
            self.advance(word.len());
        }
        found
    }

    #[inline(always)]
    pub fn expect_word(&mut self, word: &str) -> Result<()> {
        if self.eat_word(word) { Ok(()) } else { self.unexpected(&format!("`{word}`")) }
    }

    /// Passes `, word` if that is what comes next.
    #[inline(always)]
    pub fn eat_comma_and(&mut self, word: &str) -> bool {
        let mut ahead = *self;
        let found = ahead.eat(b',') && ahead.eat_word(word);
        if found {
            *self = ahead;
        }
        found
    }

    /// Passes a comma unless metadata follows it.
    #[inline(always)]
    pub fn eat_operand_comma(&mut self) -> bool {
        let mut ahead = *self;
        let found = ahead.eat(b',') && ahead.peek() != b'!';
        if found {
            *self = ahead;
        }
        found
    }

    /// The number that starts that many bytes ahead, and its digits; at most 19 are read.
    #[inline(always)]
    pub fn peek_digits(&self, skipped: usize) -> (u64, usize) {
        let (mut number, mut digits) = (0, 0);
        while digits < 19 {
            let digit = self.peek_at(skipped + digits).wrapping_sub(b'0');
            if digit > 9 {
                break;
            }
            (number, digits) = (number * 10 + u64::from(digit), digits + 1);
        }
        (number, digits)
    }

    #[inline(always)]
    pub fn number(&mut self) -> Result<u64> {
        let (number, digits) = self.peek_digits(0);
        if digits == 0 || self.continues_at(digits) {
            return self.unexpected("a number");
        }
        self.advance(digits);
        Ok(number)
    }

    /// `(number)`.
    #[inline]
    pub fn parenthesized_number(&mut self) -> Result<u64> {
        self.expect(b'(')?;
        let number = self.number()?;
        self.expect(b')')?;
        Ok(number)
    }

    /// The text between the quotes that come next, with its escapes left in.
    fn raw_string(&mut self) -> Result<&'a str> {
        if self.peek() != b'"' {
            return self.unexpected("a string");
        }
        let mut length = 1;
        loop {
            let Some(found) = memchr::memchr2(b'"', b'\n', &self.rest()[length..]) else {
                bail!("a string has no closing quote");
            };
            length += found + 1;
            if self.peek_at(length - 1) == b'"' {
                break;
            }
            self.line += 1;
        }
        let raw = self.slice(self.at + 1..self.at + length - 1);
        self.advance(length);
        Ok(raw)
    }

    pub fn bytes(&mut self) -> Result<Vec<u8>> {
        self.raw_string().map(unescape)
    }

    pub fn string(&mut self) -> Result<Cow<'a, str>> {
        let raw = self.raw_string()?;
        Ok(match raw.contains('\\') {
            true => String::from_utf8_lossy(&unescape(raw)).into_owned().into(),
            false => raw.into(),
        })
    }

    /// The name, quoted or not, after the `%`, `@`, `$` or `!` that comes next.
    #[inline]
    pub fn name(&mut self) -> Result<Cow<'a, str>> {
        self.name_after(1)
    }

    #[inline]
    pub fn name_after(&mut self, sigil: usize) -> Result<Cow<'a, str>> {
        if self.peek_at(sigil) == b'"' {
            self.at += sigil;
            return self.string();
        }
        let length = self.peek_name(sigil).len();
        if length == 0 {
            return self.unexpected("a name");
        }
        let name = self.slice(self.at + sigil..self.at + sigil + length);
        self.advance(sigil + length);
        Ok(name.into())
    }

    /// Passes an unquoted name of under 16 bytes, and gives them as a number, the first lowest.
    #[inline(always)]
    pub fn short_name(&mut self, sigil: usize) -> Option<u128> {
        let window = self.rest().get(sigil..)?.first_chunk::<16>()?;
        let length =
            window.iter().position(|&byte| CLASSES[usize::from(byte)] == 0).filter(|&it| it > 0)?;
        self.advance(sigil + length);
        Some(u128::from_le_bytes(*window) & ((1 << (8 * length)) - 1))
    }

    /// Passes one token, or if that is a bracket, all up to the one that closes it.
    pub fn skip_brackets(&mut self) -> Result<()> {
        let mut depth = 0usize;
        loop {
            match self.peek() {
                b'"' => drop(self.raw_string()?),
                0 if self.at_end() => bail!("a bracket is never closed"),
                b'(' | b'[' | b'{' => {
                    depth += 1;
                    self.advance(1);
                }
                b')' | b']' | b'}' => {
                    depth = depth.saturating_sub(1);
                    self.advance(1);
                }
                _ => self.advance(1 + self.peek_name(1).len()),
            }
            if depth == 0 {
                return Ok(());
            }
        }
    }

    /// Passes the bracketed part of a definition that is read later or never. It nearly always
    /// ends with its line, which is then not looked at.
    pub fn skip_definition(&mut self) -> Result<()> {
        let line = &self.rest()[..line_length(self.rest())];
        match (self.peek(), line.trim_ascii_end().last()) {
            (b'{', Some(b'}')) | (b'(', Some(b')')) => self.advance(line.len()),
            (b'{' | b'(', _) => self.skip_brackets()?,
            _ => return self.unexpected("a bracket"),
        }
        Ok(())
    }

    /// Passes a function's body, looking only at its braces and quotes.
    pub fn skip_body(&mut self) -> Result<()> {
        let rest = self.rest();
        let (mut at, mut depth) = (0, 0);
        while let Some(found) = memchr::memchr3(b'{', b'}', b'"', &rest[at..]) {
            let before = &rest[at..at + found];
            at += found + 1;
            let in_comment =
                memchr::memrchr2(b'\n', b';', before).is_some_and(|last| before[last] == b';');
            match rest[at - 1] {
                _ if in_comment => at += line_length(&rest[at..]),
                b'"' => at += memchr::memchr(b'"', &rest[at..]).map_or(0, |length| length + 1),
                b'{' => depth += 1,
                _ if depth > 1 => depth -= 1,
                _ => {
                    self.advance_over_lines(at);
                    return Ok(());
                }
            }
        }
        bail!("the function has no closing `}}`")
    }
}

fn line_length(bytes: &[u8]) -> usize {
    memchr::memchr(b'\n', bytes).unwrap_or(bytes.len())
}

/// A line break within the quotes is one `\n`, however the file was saved.
fn unescape(raw: &str) -> Vec<u8> {
    let digit = |byte: u8| char::from(byte).to_digit(16).unwrap_or(0) as u8;
    let (mut bytes, mut rest) = (Vec::with_capacity(raw.len()), raw.as_bytes());
    loop {
        let (byte, length) = match *rest {
            [] => return bytes,
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\r', b'\n', ..] => (b'\n', 2),
            [b'\\', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                (digit(high) << 4 | digit(low), 3)
            }
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
