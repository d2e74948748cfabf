//! How Han characters sound, in pinyin without tones.

use std::collections::HashMap;
use std::sync::LazyLock;

const TABLE: &str = include_str!("../../../assets/cherrant/pinyin.txt");

#[derive(Default)]
struct Sounds {
    readings: HashMap<char, Vec<&'static str>>,
    everyday: HashMap<&'static str, &'static str>,
}

static SOUNDS: LazyLock<Sounds> = LazyLock::new(|| {
    let mut sounds = Sounds::default();
    for line in TABLE.lines() {
        let mut fields = line.split('\t');
        let [syllable, everyday, rare, further] = [(); 4].map(|()| fields.next().unwrap_or(""));
        sounds.everyday.insert(syllable, everyday);
        for character in everyday.chars().chain(rare.chars()) {
            sounds.readings.entry(character).or_default().insert(0, syllable);
        }
        for character in further.chars() {
            sounds.readings.entry(character).or_default().push(syllable);
        }
    }
    sounds
});

/// The syllables that `character` can be read as, the usual one first. `v` stands for ü.
pub fn readings(character: char) -> &'static [&'static str] {
    SOUNDS.readings.get(&character).map_or(&[], Vec::as_slice)
}

/// The characters usually read as `syllable`, among the 3,755 in everyday use.
pub fn everyday_characters(syllable: &str) -> &'static str {
    SOUNDS.everyday.get(syllable).copied().unwrap_or("")
}

/// The other everyday characters with the same usual reading: what a pinyin keyboard also offers.
pub fn homophones(character: char) -> impl Iterator<Item = char> + Clone {
    let alike = readings(character).first().map_or("", |usual| everyday_characters(usual));
    alike.chars().filter(move |&other| other != character)
}
