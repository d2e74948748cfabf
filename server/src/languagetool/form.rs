//! URL-encoded parameters. The usual decoders mend invalid UTF-8, which would move every offset.

use std::collections::HashMap;

use percent_encoding::percent_decode;

use crate::reply::Refusal;

const MOST_PARAMETERS: usize = 256;

pub struct Form(HashMap<String, String>);

impl Form {
    /// Of two values for one name, the later counts.
    pub fn parse(sources: [&[u8]; 2]) -> Result<Self, Refusal> {
        let pairs = sources.into_iter().flat_map(|source| source.split(|&byte| byte == b'&'));
        let mut values = HashMap::new();
        for (index, pair) in pairs.filter(|pair| !pair.is_empty()).enumerate() {
            if index == MOST_PARAMETERS {
                return Err(Refusal::malformed(format!("there are over {index} parameters")));
            }
            let mut halves = pair.splitn(2, |&byte| byte == b'=');
            let mut next = || decode(halves.next().unwrap_or_default());
            values.insert(next()?, next()?);
        }
        Ok(Self(values))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn take(&mut self, name: &str) -> Option<String> {
        self.0.remove(name)
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(|(name, value)| name.len() + value.len()).sum()
    }

    /// The items of a comma-separated value.
    pub fn list(&self, name: &str) -> impl Iterator<Item = &str> {
        self.get(name).into_iter().flat_map(|value| value.split(',')).map(str::trim)
    }
}

fn decode(bytes: &[u8]) -> Result<String, Refusal> {
    let is_escape =
        |rest: &[u8]| rest.get(..2).is_some_and(|hex| hex.iter().all(u8::is_ascii_hexdigit));
    if !bytes.split(|&byte| byte == b'%').skip(1).all(is_escape) {
        return Err(Refusal::malformed("a % in the form is not followed by two hex digits"));
    }
    let spaced = Vec::from_iter(bytes.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }));
    String::from_utf8(percent_decode(&spaced).collect())
        .map_err(|_| Refusal::malformed("the form is not valid UTF-8"))
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_text_survives(text in "[a%&=+ é🙂\r\n]{0,12}") {
            let encoded = utf8_percent_encode(&text, NON_ALPHANUMERIC).to_string();
            let body = format!("flag&&text={}", encoded.replace("%20", "+"));
            let form = Form::parse([b"text=old&a=b=c", body.as_bytes()]).unwrap();
            let values = ["text", "flag", "a"].map(|name| form.get(name));
            prop_assert_eq!(values, [Some(&*text), Some(""), Some("b=c")]);
        }
    }
}
