//! The `HF_*` environment variables, read as Python's `huggingface_hub` reads them.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};

#[derive(Clone)]
pub struct Settings {
    pub home: PathBuf,
    pub hub_cache: PathBuf,
    /// The hub's address, without a final slash.
    pub endpoint: String,
    pub token: Option<String>,
    pub offline: bool,
    /// How long the hub may stay silent when asked about a file.
    pub lookup_timeout: Duration,
    /// How long it may stay silent during a download. The whole download has no limit.
    pub download_timeout: Duration,
}

impl Settings {
    pub fn from_environment() -> Result<Settings> {
        Settings::from_variables(|name| env::var_os(name), env::home_dir())
    }

    pub fn from_variables(
        lookup: impl Fn(&str) -> Option<OsString>,
        user_home: Option<PathBuf>,
    ) -> Result<Settings> {
        let variable = |name| lookup(name).filter(|value| !value.is_empty());
        let text = |name| variable(name).map(|value| value.to_string_lossy().trim().to_owned());
        let path = |name| {
            let path = PathBuf::from(variable(name)?);
            match (path.strip_prefix("~"), &user_home) {
                (Ok(rest), Some(user_home)) => Some(user_home.join(rest)),
                _ => Some(path),
            }
        };
        let seconds = |name, default: u32| -> Result<Duration> {
            let seconds = text(name).map_or(Ok(default), |value| {
                value.parse().with_context(|| format!("{name} is {value:?}, not whole seconds"))
            })?;
            Ok(Duration::from_secs(seconds.into()))
        };

        let home = path("HF_HOME")
            .or_else(|| Some(path("XDG_CACHE_HOME")?.join("huggingface")))
            .or_else(|| Some(user_home.as_ref()?.join(".cache/huggingface")))
            .context("there is no home folder to keep models in; set HF_HOME")?;
        let saved_token = || {
            let file = path("HF_TOKEN_PATH").unwrap_or_else(|| home.join("token"));
            fs::read_to_string(file).ok().map(|token| token.trim().to_owned())
        };
        let endpoint = text("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".to_owned());
        Ok(Settings {
            hub_cache: path("HF_HUB_CACHE").unwrap_or_else(|| home.join("hub")),
            endpoint: endpoint.trim_end_matches('/').to_owned(),
            token: text("HF_TOKEN").or_else(saved_token).filter(|token| !token.is_empty()),
            offline: text("HF_HUB_OFFLINE")
                .is_some_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase())),
            lookup_timeout: seconds("HF_HUB_ETAG_TIMEOUT", 10)?,
            download_timeout: seconds("HF_HUB_DOWNLOAD_TIMEOUT", 30)?,
            home,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    fn read(variables: &[(&str, &str)]) -> Result<Settings> {
        let lookup = |name: &str| variables.iter().find(|v| v.0 == name).map(|v| v.1.into());
        Settings::from_variables(lookup, Some("/nobody".into()))
    }

    #[test]
    fn the_most_specific_cache_variable_wins() {
        let variables = [("XDG_CACHE_HOME", "/x"), ("HF_HOME", "~/hf"), ("HF_HUB_CACHE", "/c")];
        let caches =
            ["/nobody/.cache/huggingface/hub", "/x/huggingface/hub", "/nobody/hf/hub", "/c"];
        for (count, cache) in caches.into_iter().enumerate() {
            assert_eq!(read(&variables[..count]).unwrap().hub_cache, Path::new(cache));
        }
    }

    #[test]
    fn empty_variables_count_as_unset() {
        let settings = read(&[("HF_HOME", ""), ("HF_ENDPOINT", ""), ("HF_TOKEN", "")]).unwrap();
        assert_eq!(settings.home, Path::new("/nobody/.cache/huggingface"));
        assert_eq!(settings.endpoint, "https://huggingface.co");
        assert_eq!(settings.token, None);
    }

    #[test]
    fn the_token_variable_overrides_a_saved_login() {
        let home = tempfile::tempdir().unwrap();
        fs::write(home.path().join("token"), "saved\r\n").unwrap();
        let variables = [("HF_HOME", home.path().to_str().unwrap()), ("HF_TOKEN", "given")];
        assert_eq!(read(&variables[..1]).unwrap().token.unwrap(), "saved");
        assert_eq!(read(&variables).unwrap().token.unwrap(), "given");
    }

    #[test]
    fn switches_and_timeouts_are_parsed() {
        assert!(read(&[("HF_HUB_OFFLINE", "True")]).unwrap().offline);
        assert!(!read(&[("HF_HUB_OFFLINE", "0")]).unwrap().offline);
        let settings = read(&[("HF_HUB_DOWNLOAD_TIMEOUT", "300")]).unwrap();
        assert_eq!(settings.download_timeout.as_secs(), 300);
        let error = read(&[("HF_HUB_ETAG_TIMEOUT", "soon")]).err().unwrap();
        assert!(error.to_string().contains("HF_HUB_ETAG_TIMEOUT"));
    }
}
