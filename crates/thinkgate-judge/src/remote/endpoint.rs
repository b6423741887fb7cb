//! Which server a spec names, with which model, key and settings.

use std::time::Duration;

use reqwest::header::HeaderValue;
use thinkgate_core::text::{excerpt, suggestion};
use url::{Host, Url};

use crate::SpecError;

const KEY_VARIABLE: &str = "THINKGATE_JUDGE_KEY";
const OPENROUTER: (&str, &str) = ("https://openrouter.ai", "OPENROUTER_API_KEY");
const LEAST_WINDOW: usize = 128;

/// One kind of server, and the conventions of its vendor's own clients.
pub(crate) struct Service {
    pub name: &'static str,
    /// What follows `/v1`.
    pub route: &'static str,
    pub vendor_url: &'static str,
    pub url_variable: &'static str,
    pub key_variable: &'static str,
    pub model_variable: Option<&'static str>,
    pub default_model: Option<&'static str>,
    /// In US dollars per million input tokens, at the vendor.
    pub vendor_price: f64,
    pub needs_url: bool,
    pub window: usize,
    pub questions_per_request: usize,
    pub timeout: Duration,
    pub settings: &'static [&'static str],
}

/// How a generative model's answer is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reading {
    Auto,
    Logprobs,
    Json,
}

pub(crate) struct Endpoint {
    pub url: Url,
    pub key: Option<String>,
    pub model: Option<String>,
    /// In tokens.
    pub window: usize,
    /// In US dollars per million input tokens, and per million output tokens.
    pub price: (f64, f64),
    pub merge: bool,
    pub reading: Reading,
    pub identity: String,
}

impl Endpoint {
    /// `rest` is what follows the judge's name: `[:BASE_URL][#NAME=VALUE,…]`.
    pub(crate) fn parse(
        service: &Service,
        rest: &str,
        variable: impl Fn(&str) -> Option<String>,
    ) -> Result<Self, SpecError> {
        let variable = |name: &str| variable(name).map(|v| v.trim().to_owned()).filter(|v| !v.is_empty());
        Self::resolve(service, rest, &variable)
            .map_err(|problem| SpecError::Unusable { judge: service.name.into(), problem })
    }

    fn resolve(
        service: &Service,
        rest: &str,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, String> {
        let (address, settings) = rest.split_once('#').unwrap_or((rest, ""));
        let home = variable(service.url_variable);
        // An empty URL is most likely an unset shell variable, and must not mean the vendor.
        let base = match address.strip_prefix(':') {
            Some(given) => given,
            None if service.needs_url => {
                return Err(format!("name its server, as in `{}:http://localhost:8000/v1`", service.name));
            }
            None => home.as_deref().unwrap_or(service.vendor_url),
        };
        let url = request_url(base, service.route)?;
        let at_vendor = same_origin(&url, service.vendor_url);
        // The vendor's key goes to no other machine, unless the vendor's own variable names it.
        let key_variable = if variable(KEY_VARIABLE).is_some() {
            KEY_VARIABLE
        } else if at_vendor || is_loopback(&url) || home.is_some_and(|home| same_origin(&url, &home)) {
            service.key_variable
        } else if same_origin(&url, OPENROUTER.0) {
            OPENROUTER.1
        } else {
            KEY_VARIABLE
        };
        let key = variable(key_variable);
        match &key {
            None if at_vendor => return Err(format!("set `{key_variable}` to your API key")),
            Some(key) if !key.is_ascii() || HeaderValue::from_str(key).is_err() => {
                return Err(format!("`{key_variable}` holds characters that no API key has"));
            }
            _ => {}
        }
        let mut endpoint = Self {
            url,
            key,
            model: service.model_variable.and_then(variable).or(service.default_model.map(str::to_owned)),
            window: service.window,
            price: (if at_vendor { service.vendor_price } else { 0.0 }, 0.0),
            merge: true,
            reading: Reading::Auto,
            identity: String::new(),
        };
        for setting in settings.split(',').filter(|setting| !setting.is_empty()) {
            endpoint.set(service, setting)?;
        }
        endpoint.identity = endpoint.identify(service);
        Ok(endpoint)
    }

    fn set(&mut self, service: &Service, setting: &str) -> Result<(), String> {
        let (name, value) =
            setting.split_once('=').ok_or("a setting reads `NAME=VALUE`, as in `#model=kev-4b`")?;
        let (name, value) = (name.trim(), value.trim());
        let price = || {
            let price = value.parse().ok().filter(|price: &f64| price.is_finite() && *price >= 0.0);
            price.ok_or(format!("`{name}` takes US dollars per million tokens, such as `0.042`"))
        };
        match (name, value) {
            _ if !service.settings.contains(&name) => {
                let advice = suggestion(name, service.settings.iter().copied());
                return Err(format!("unknown setting `{}`: {advice}", excerpt(name, 20)));
            }
            (_, "") => return Err(format!("`{name}` needs a value")),
            ("model", _) => self.model = Some(value.into()),
            ("window", _) => {
                let window = value.parse().ok().filter(|window| *window >= LEAST_WINDOW);
                self.window =
                    window.ok_or(format!("`window` takes a number of tokens, from {LEAST_WINDOW}"))?;
            }
            ("price", _) => self.price.0 = price()?,
            ("output_price", _) => self.price.1 = price()?,
            ("merge", "true" | "false") => self.merge = value == "true",
            ("merge", _) => return Err("`merge` takes `true` or `false`".into()),
            (_, "logprobs") => self.reading = Reading::Logprobs,
            (_, "json") => self.reading = Reading::Json,
            _ => return Err(format!("`{name}` takes `logprobs` or `json`")),
        }
        Ok(())
    }

    /// The server and every setting that can change an answer. A query string may hold a secret.
    fn identify(&self, service: &Service) -> String {
        let folder = self.url.path().trim_end_matches(service.route).trim_end_matches('/');
        let base = format!("{}{}", self.url.origin().ascii_serialization(), folder.trim_end_matches("/v1"));
        let settings = [
            self.model.as_ref().map(|model| format!("model={model}")),
            (self.window != service.window).then(|| format!("window={}", self.window)),
            (!self.merge).then(|| "merge=false".into()),
            (self.reading != Reading::Auto).then(|| format!("read={:?}", self.reading).to_lowercase()),
        ];
        let settings = settings.into_iter().flatten().collect::<Vec<_>>().join(",");
        format!("{}:{base}{}{settings}", service.name, if settings.is_empty() { "" } else { "#" })
    }
}

/// Takes a base with or without its version, or the whole URL.
fn request_url(base: &str, route: &str) -> Result<Url, String> {
    let url = Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or("its address must be a URL that starts with `http://` or `https://`")?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(format!("its URL holds a user name or password: put the key in `{KEY_VARIABLE}`"));
    }
    let path = url.path().trim_end_matches('/').to_owned();
    let is_version =
        |part: &str| part.strip_prefix('v').is_some_and(|n| n.starts_with(|c: char| c.is_ascii_digit()));
    if path.ends_with(&format!("/{route}")) {
        url.set_path(&path);
    } else if path.split('/').any(is_version) {
        url.set_path(&format!("{path}/{route}"));
    } else {
        url.set_path(&format!("{path}/v1/{route}"));
    }
    Ok(url)
}

fn same_origin(url: &Url, other: &str) -> bool {
    Url::parse(other).is_ok_and(|other| other.origin() == url.origin())
}

pub(super) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::systemone::SERVICE;

    fn parse(rest: &str, variables: &[(&str, &str)]) -> Result<Endpoint, SpecError> {
        let variable =
            |name: &str| variables.iter().find(|(known, _)| *known == name).map(|(_, v)| v.to_string());
        Endpoint::parse(&SERVICE, rest, variable)
    }

    #[test]
    fn every_spelling_of_a_base_is_the_same_judge() {
        for path in ["", "/", "/v1", "/v1/", "/v1/systemone"] {
            let endpoint = parse(&format!(":http://localhost:8008{path}"), &[]).unwrap();
            assert_eq!(endpoint.url.as_str(), "http://localhost:8008/v1/systemone");
            assert_eq!(endpoint.identity, "systemone:http://localhost:8008#model=jev-latest");
        }
    }

    #[test]
    fn the_identity_holds_what_changes_answers_and_no_secret() {
        let endpoint =
            parse(":https://judge.test/api?key=secret#model=kev,window=8192,price=1,merge=false", &[])
                .unwrap();
        assert_eq!(endpoint.url.as_str(), "https://judge.test/api/v1/systemone?key=secret");
        assert_eq!(endpoint.identity, "systemone:https://judge.test/api#model=kev,window=8192,merge=false");
    }

    #[test]
    fn a_vendors_key_goes_only_where_it_belongs() {
        let keys = [("TYPESAFE_API_KEY", "vendor"), ("OPENROUTER_API_KEY", "router")];
        let key = |rest, more: &[(&str, &str)]| parse(rest, &[&keys, more].concat()).unwrap().key;
        assert_eq!(key("", &[]).as_deref(), Some("vendor"));
        assert_eq!(key(":http://[::1]:8008", &[]).as_deref(), Some("vendor"));
        assert_eq!(key(":https://openrouter.ai/api", &[]).as_deref(), Some("router"));
        assert_eq!(key(":https://judge.test", &[]), None);
        assert_eq!(key(":http://api.typesafe.ai", &[]), None);
        assert_eq!(key("", &[("TYPESAFE_BASE_URL", "https://judge.test")]).as_deref(), Some("vendor"));
        assert_eq!(key(":https://judge.test", &[(KEY_VARIABLE, "own\n")]).as_deref(), Some("own"));
    }

    #[test]
    fn mistakes_are_named_without_quoting_the_url() {
        for (rest, expected) in [
            ("", "set `TYPESAFE_API_KEY`"),
            (":", "must be a URL"),
            (":localhost:8008", "must be a URL"),
            (":https://me:secret@judge.test", "put the key in `THINKGATE_JUDGE_KEY`"),
            (":http://localhost#modle=kev", "did you mean `model`?"),
            (":http://localhost#kev", "`NAME=VALUE`"),
            (":http://localhost#window=5", "from 128"),
            (":http://localhost#price=NaN", "US dollars"),
        ] {
            let message = parse(rest, &[]).err().unwrap().to_string();
            assert!(message.contains(expected) && !message.contains("secret"), "{message}");
        }
    }
}
