//! The pieces of a line: comments, names, strings and labels.

#[inline]
pub fn is_name_byte(byte: u8) -> bool {
    static IS_NAME_BYTE: [bool; 256] = {
        let (mut table, mut byte) = ([true; 256], 0u8);
        while byte.is_ascii() {
            table[byte as usize] =
                byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'$');
            byte += 1;
        }
        table
    };
    IS_NAME_BYTE[usize::from(byte)]
}

/// The name or number that starts `text`, and the rest without its leading space.
#[inline]
pub fn word(text: &str) -> (&str, &str) {
    let (word, rest) =
        text.split_at(text.bytes().position(|byte| !is_name_byte(byte)).unwrap_or(text.len()));
    (word, rest.trim_ascii_start())
}

/// Bytes in the quoted string that starts `bytes`, if it ends on its line.
pub fn string_length(bytes: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        match *bytes.get(at)? {
            b'"' => return Some(at + 1),
            b'\n' => return None,
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}

/// Like [`word`], but a name may be quoted.
#[inline]
pub fn name(text: &str) -> (&str, &str) {
    match text.starts_with('"').then(|| string_length(text.as_bytes())).flatten() {
        Some(length) => (&text[1..length - 1], text[length..].trim_ascii_start()),
        None => word(text),
    }
}

/// The label that starts `text`, and what follows its colon.
#[inline]
pub fn label(text: &str) -> Option<(&str, &str)> {
    let (name, rest) = name(text);
    rest.strip_prefix(':').filter(|_| !name.is_empty()).map(|rest| (name, rest.trim_ascii_start()))
}

/// The bytes of the quoted string that starts `text`, and the rest.
pub fn string(text: &str) -> Result<(Vec<u8>, &str), String> {
    let length = string_length(text.as_bytes())
        .filter(|_| text.starts_with('"'))
        .ok_or("expected a string in double quotes")?;
    let (mut bytes, mut rest) = (Vec::new(), &text.as_bytes()[1..length - 1]);
    while let Some(&byte) = rest.split_off_first() {
        bytes.push(if byte == b'\\' { escape(&mut rest)? } else { byte });
    }
    Ok((bytes, text[length..].trim_ascii_start()))
}

/// Reads what follows a backslash.
pub fn escape(rest: &mut &[u8]) -> Result<u8, String> {
    let digits = |rest: &mut &[u8], radix: u32, most: usize| {
        let values: Vec<u32> =
            rest.iter().take(most).map_while(|&byte| char::from(byte).to_digit(radix)).collect();
        *rest = &rest[values.len()..];
        values
            .into_iter()
            .fold(0u8, |value, digit| value.wrapping_mul(radix as u8).wrapping_add(digit as u8))
    };
    if let [b'0'..=b'7', ..] = rest {
        return Ok(digits(rest, 8, 3));
    }
    Ok(match rest.split_off_first() {
        Some(b'x' | b'X') => digits(rest, 16, usize::MAX),
        Some(b'b') => 8,
        Some(b'f') => 12,
        Some(b'n') => b'\n',
        Some(b'r') => b'\r',
        Some(b't') => b'\t',
        Some(&byte @ (b'"' | b'\'' | b'\\')) => byte,
        _ => return Err("unknown escape sequence".into()),
    })
}

/// Where the next comment or string may start. Testing whole chunks lets the compiler use vectors.
fn next_mark(bytes: &[u8]) -> Option<usize> {
    let is_mark =
        |byte: &u8| b";/#\"'".iter().fold(false, |is_mark, mark| is_mark | (mark == byte));
    let is_plain =
        |chunk: &&[u8; 16]| !chunk.iter().fold(false, |has_mark, byte| has_mark | is_mark(byte));
    let skipped = 16 * bytes.as_chunks().0.iter().take_while(is_plain).count();
    bytes[skipped..].iter().position(is_mark).map(|at| skipped + at)
}

/// `text` with a space for each byte of its comments, so that every position stays the same.
pub fn blank_comments(text: &str) -> String {
    let (bytes, mut code) = (text.as_bytes(), String::with_capacity(text.len()));
    let blank = |code: &mut String, comment: &str| {
        for (index, line) in comment.split('\n').enumerate() {
            code.push_str(if index == 0 { "" } else { "\n" });
            code.extend(std::iter::repeat_n(' ', line.len()));
        }
    };
    blank(&mut code, if text.starts_with('\u{feff}') { "\u{feff}" } else { "" });
    let mut at = code.len();
    while let Some(found) = next_mark(&bytes[at..]) {
        at += found;
        let starts_line = || {
            text[..at]
                .bytes()
                .rev()
                .find(|byte| !matches!(byte, b' ' | b'\t'))
                .is_none_or(|byte| byte == b'\n' || at <= 3 && !byte.is_ascii())
        };
        let to_line_end = || text[at..].find('\n').unwrap_or(text.len() - at);
        let (length, is_comment) = match bytes[at..] {
            [b';', ..] | [b'/', b'/', ..] => (to_line_end(), true),
            [b'#', ..] if starts_line() => (to_line_end(), true),
            // One that never ends is left for the assembler to refuse.
            [b'/', b'*', ..] => {
                text[at + 2..].find("*/").map_or((text.len() - at, false), |end| (end + 4, true))
            }
            [b'"', ..] => (string_length(&bytes[at..]).unwrap_or_else(to_line_end), false),
            [b'\'', _, b'\'', ..] => (3, false),
            _ => (1, false),
        };
        if is_comment {
            code.push_str(&text[code.len()..at]);
            blank(&mut code, &text[at..at + length]);
        }
        at += length;
    }
    code.push_str(&text[code.len()..]);
    code
}
