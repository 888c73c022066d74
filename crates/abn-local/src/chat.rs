//! From messages to tokens and back, by the model's own template and tokenizer.

use std::fs;
use std::path::Path;

use abn_core::{Message, Role};
use minijinja::syntax::SyntaxConfig;
use minijinja::value::Serde;
use minijinja::{Environment, ErrorKind};
use serde_json::{Map, Value, json};
use tokenizers::Tokenizer;
use tokenizers::normalizers::{NormalizerWrapper, Replace, Sequence};

use crate::files::{CONFIG, GENERATION_CONFIG, TEMPLATE, TOKENIZER, TOKENIZER_CONFIG, read_json};
use crate::{Error, InFile};

/// Two noncharacters. Put inside a special token's spelling, they keep it from being recognised,
/// and the normalizer then removes them. So a message cannot end its own turn.
const WEDGE: &str = "\u{fdd0}\u{fdef}";
/// Some tokenizers drop a space that starts a text, so a continuation is decoded after this.
const LEAD: &str = "a";

pub struct Template {
    environment: Environment<'static>,
    /// `bos_token`, `eos_token` and the like.
    named_tokens: Map<String, Value>,
}

impl Template {
    pub fn read(folder: &Path) -> Result<Self, Error> {
        let mut path = folder.join(TOKENIZER_CONFIG);
        let settings: Map<String, Value> = read_json(&path)?;
        let source = if folder.join(TEMPLATE).exists() {
            path = folder.join(TEMPLATE);
            fs::read_to_string(&path)
                .in_file(&path)?
                .trim_start_matches('\u{feff}')
                .replace("\r\n", "\n")
        } else {
            let source = match settings.get("chat_template") {
                Some(Value::Array(named)) => {
                    named.iter().find(|one| one["name"] == "default").map(|one| &one["template"])
                }
                source => source,
            };
            let cause = "the model has no chat template; use its instruction-tuned version, or add chat_template.jinja";
            source.and_then(Value::as_str).ok_or(cause).in_file(&path)?.to_owned()
        };

        // The settings that transformers renders with.
        let mut environment = Environment::new();
        environment.set_syntax(
            SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build().in_file(&path)?,
        );
        environment
            .set_unknown_method_callback(minijinja_contrib::pycompat::unknown_method_callback);
        // A chat template may go through the whole conversation for each message.
        environment.set_fuel(Some(25 * abn_core::syntax::template::MAX_STEPS));
        environment.add_function("raise_exception", |message: String| {
            Err::<String, _>(minijinja::Error::new(ErrorKind::InvalidOperation, message))
        });
        environment.add_template_owned("chat", source).in_file(&path)?;

        let named_tokens = settings
            .into_iter()
            .map(|(key, token)| (key, token.get("content").cloned().unwrap_or(token)))
            .filter(|(key, token)| key.ends_with("_token") && token.is_string())
            .collect();
        Ok(Self { environment, named_tokens })
    }

    fn render(&self, messages: Value) -> Result<String, minijinja::Error> {
        let mut context = self.named_tokens.clone();
        context.insert("messages".into(), messages);
        context.insert("add_generation_prompt".into(), true.into());
        context.insert("tools".into(), Value::Null);
        self.environment.get_template("chat")?.render(Serde(&context))
    }
}

pub struct Chat {
    template: Template,
    tokenizer: Tokenizer,
    /// Each special token's spelling, plain and wedged.
    specials: Vec<(String, String)>,
    ends: Vec<u32>,
    lead: Vec<u32>,
}

impl Chat {
    pub fn read(folder: &Path) -> Result<Self, Error> {
        let template = Template::read(folder)?;
        let path = folder.join(TOKENIZER);
        let mut tokenizer = Tokenizer::from_file(&path).in_file(&path)?;
        tokenizer.with_padding(None).with_truncation(None).in_file(&path)?;
        let mut normalizers =
            vec![NormalizerWrapper::from(Replace::new(WEDGE, "").in_file(&path)?)];
        normalizers.extend(tokenizer.get_normalizer().cloned());
        tokenizer.with_normalizer(Some(Sequence::new(normalizers))).in_file(&path)?;
        let specials =
            tokenizer.get_added_tokens_decoder().into_values().filter(|token| token.special);
        let specials = specials.filter_map(|token| {
            let (head, tail) = token.content.split_at(token.content.char_indices().nth(1)?.0);
            Some((token.content.clone(), format!("{head}{WEDGE}{tail}")))
        });

        let named_end = template.named_tokens.get("eos_token").and_then(Value::as_str);
        let mut ends = Vec::from_iter(named_end.and_then(|end| tokenizer.token_to_id(end)));
        for path in [CONFIG, GENERATION_CONFIG].map(|name| folder.join(name)) {
            if path.exists() {
                let ids = &read_json::<Value>(&path)?["eos_token_id"];
                let ids = ids.as_array().map_or(std::slice::from_ref(ids), Vec::as_slice);
                ends.extend(ids.iter().filter_map(Value::as_u64).map(|id| id as u32));
            }
        }
        Ok(Self {
            specials: specials.collect(),
            lead: tokenizer.encode_fast(LEAD, false).in_file(&path)?.get_ids().to_vec(),
            template,
            tokenizer,
            ends,
        })
    }

    pub fn encode(&self, messages: &[Message]) -> Result<Vec<u32>, Error> {
        let prefill = prefill(messages);
        let turns = messages[..messages.len() - usize::from(prefill.is_some())].iter();
        let turns = turns
            .map(|message| json!({"role": message.role, "content": self.defuse(&message.text)}));
        let rejected = |error| {
            Error::Request(format!("the model's chat template rejects these messages: {error}"))
        };
        let text = self.template.render(turns.collect()).map_err(rejected)?
            + &self.defuse(prefill.unwrap_or(""));
        // The template writes the special tokens that the model expects.
        let encoding = self.tokenizer.encode_fast(text, false).map_err(Error::compute)?;
        match encoding.get_ids() {
            [] => Err(Error::Request("the prompt is empty".into())),
            tokens => Ok(tokens.to_vec()),
        }
    }

    /// The text of a reply to `messages`, without the prefill.
    pub fn decode(&self, messages: &[Message], reply: &[u32]) -> Result<String, Error> {
        let decode = |tokens: &[u32]| self.tokenizer.decode(tokens, true).map_err(Error::compute);
        if prefill(messages).is_none_or(str::is_empty) {
            return decode(reply);
        }
        let text = decode(&[&self.lead, reply].concat())?;
        Ok(text.strip_prefix(&decode(&self.lead)?).unwrap_or(&text).to_owned())
    }

    pub fn ends_turn(&self, token: u32) -> bool {
        self.ends.contains(&token)
    }

    fn defuse(&self, text: &str) -> String {
        self.specials
            .iter()
            .fold(text.to_owned(), |text, (plain, wedged)| text.replace(plain, wedged))
    }
}

fn prefill(messages: &[Message]) -> Option<&str> {
    let last = messages.last()?;
    (last.role == Role::Assistant).then_some(&last.text)
}
