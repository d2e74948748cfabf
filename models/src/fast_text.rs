//! Word vectors in fastText's text format: a line with their number and width, then a word and its
//! values on each line. Such files take gigabytes, so only the vocabulary's vectors are kept.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use emend_text::lines::{self, Error};

use crate::Tokenizer;

/// Each token's vector: that of its text without spaces, or else of that text in lower case.
pub(crate) fn token_vectors(
    path: &Path,
    tokenizer: &Tokenizer,
    width: usize,
) -> Result<Vec<Option<Vec<f32>>>> {
    let mut spellings = Vec::new();
    for id in 0..tokenizer.vocab_size() as u32 {
        let text = tokenizer.decode(&[id])?.0;
        spellings.push([text.trim().to_owned(), text.trim().to_lowercase()]);
    }
    // Special tokens and parts of characters have no text of their own.
    let is_text = |word: &&String| !word.is_empty() && !word.contains(char::REPLACEMENT_CHARACTER);
    let words = spellings.iter().flatten().filter(is_text);
    let mut vectors = words.map(|word| (word.as_str(), None)).collect();
    read(path, width, &mut vectors)?;

    let find = |words: &[String; 2]| words.iter().find_map(|word| vectors.get(&**word)?.clone());
    let found: Vec<_> = spellings.iter().map(find).collect();
    let is_used = found.iter().any(Option::is_some);
    ensure!(is_used, Error::in_file(path, "none of its words is in the model's vocabulary"));
    Ok(found)
}

/// Fills in the `wanted` words that the file has. Of a repeated word, the first vector counts.
fn read(path: &Path, width: usize, wanted: &mut HashMap<&str, Option<Vec<f32>>>) -> Result<()> {
    let (mut promised, mut count, mut last) = (None, 0, 1);
    for (line, number) in lines::open(path)?.zip(1..) {
        let (line, blame) = (line?, |cause| Error::at_line(path, number, cause));
        if line.trim().is_empty() {
            continue;
        }
        last = number;
        let Some(promised) = promised else {
            promised = Some(parse_header(&line, width).map_err(blame)?);
            continue;
        };
        count += 1;
        if count > promised {
            let cause = format!("there are more vectors than the {promised} of the first line");
            bail!(Error::at_line(path, number, cause));
        }
        take_vector(&line, width, wanted).map_err(blame)?;
    }
    let promised = promised.ok_or_else(|| Error::in_file(path, "the file is empty"))?;
    let cause = format!("the file is truncated: it ends after {count} of {promised} vectors");
    ensure!(count == promised, Error::at_line(path, last, cause));
    Ok(())
}

/// Returns the number of vectors.
fn parse_header(line: &str, width: usize) -> Result<usize> {
    let numbers: Vec<_> = line.split_whitespace().take(3).map(str::parse::<usize>).collect();
    let [Ok(count), Ok(found)] = numbers[..] else {
        bail!("expected the number of vectors and their width, which start a fastText .vec file");
    };
    ensure!(found == width, "the vectors have width {found}, but the model has width {width}");
    Ok(count)
}

fn take_vector(
    line: &str,
    width: usize,
    wanted: &mut HashMap<&str, Option<Vec<f32>>>,
) -> Result<()> {
    // A word may be, or hold, any other kind of space.
    let (word, values) = line.split_once(' ').unwrap_or((line, ""));
    let found = values.split_ascii_whitespace().count();
    let hint = if found < width { ": is the file truncated?" } else { "" };
    ensure!(found == width, "expected a word and {width} values, found {found}{hint}");
    if let Some(vector @ None) = wanted.get_mut(word) {
        let parse = |text: &str| {
            let value = text.parse().ok().filter(|value: &f32| value.is_finite());
            value.with_context(|| format!("{text:.20} is not a finite number"))
        };
        *vector = Some(values.split_ascii_whitespace().map(parse).collect::<Result<_>>()?);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const FILE: &str = "5 2\nthe 1 2 \n\u{a0} 0 0 \n\u{feff} 0 0 \nDog 3 4 \nthe 5 6 \n";

    fn file_of(text: &str) -> tempfile::NamedTempFile {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        file
    }

    fn vector_of_the(text: &str) -> Result<Option<Vec<f32>>, String> {
        let mut wanted = HashMap::from([("the", None)]);
        read(file_of(text).path(), 2, &mut wanted).map_err(|error| error.to_string())?;
        Ok(wanted.remove("the").unwrap())
    }

    #[test]
    fn a_token_takes_its_own_case_or_else_lower_case() {
        let json = include_bytes!("../../tests/fixtures/tiny-bart/tokenizer.json");
        let tokenizer = Tokenizer::from_json(json).unwrap();
        let file = file_of("4 1\nthe 1\nhe 2\nHe 3\n</s> 4\n");
        let vectors = token_vectors(file.path(), &tokenizer, 1).unwrap();
        let of = |text| vectors[tokenizer.encode(text).unwrap()[0] as usize].as_ref().map(|v| v[0]);
        assert_eq!([" the", "The", "He", " dog"].map(of), [Some(1.0), Some(1.0), Some(3.0), None]);
        assert_eq!(vectors[2], None);
        assert!(token_vectors(file_of("1 1\nzebra 1\n").path(), &tokenizer, 1).is_err());
    }

    #[test]
    fn marks_line_endings_and_blank_lines_change_nothing() {
        for text in [FILE, &format!("\u{feff}\n{}", FILE.replace('\n', "\r\n\r\n")), FILE.trim()] {
            assert_eq!(vector_of_the(text), Ok(Some(vec![1.0, 2.0])), "{text:?}");
        }
    }

    #[test]
    fn faults_name_their_line_and_cause() {
        for (text, expected) in [
            ("", "the file is empty"),
            ("the 1 2\n", "line 1: expected the number of vectors"),
            ("1 3\nthe 1 2 3\n", "line 1: the vectors have width 3, but the model has width 2"),
            ("3 2\nthe 1 2\n", "line 2: the file is truncated: it ends after 1 of 3"),
            ("2 2\nthe 1 2\ndog 1", "line 3: expected a word and 2 values, found 1"),
            ("1 2\ndog 1 2 3\n", "line 2: expected a word and 2 values, found 3"),
            ("1 2\nthe 1 2\ndog 1 2\n", "line 3: there are more vectors"),
            ("1 2\nthe 1 nan\n", "line 2: nan is not a finite number"),
        ] {
            let message = vector_of_the(text).unwrap_err();
            assert!(message.contains(expected), "{message}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 32,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_vector_is_read_exactly_and_only_from_a_whole_file(
            [a, b] in [-1e9f32..1e9, -1f32..1.0],
            other in "[a-z,]{4,9}",
            cut in any::<prop::sample::Index>(),
        ) {
            let text = format!("2 2\nthe {a} {b}\n{other} 1 2");
            prop_assert_eq!(vector_of_the(&text), Ok(Some(vec![a, b])));
            prop_assert!(vector_of_the(&text[..cut.index(text.len())]).is_err());
        }
    }
}
