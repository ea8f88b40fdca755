//! Limits the templates that a tenant writes. A loop, an assignment or a filter that multiplies text lets a few lines
//! take all of a node's memory or time, which every tenant shares.

use minijinja::machinery::{Token, tokenize};

const TAGS: [&str; 6] = ["if", "elif", "else", "endif", "raw", "endraw"];
/// None of these gives much more than it gets.
const FILTERS: &str = "abs capitalize default first float format int join last length lower max min round safe string \
    sum title trim upper";
/// The words that may stand before a bracket without making it a call.
const KEYWORDS: [&str; 7] = ["if", "elif", "else", "and", "or", "not", "in"];

/// How many values the template prints, joins or filters, if it does nothing that a tenant's may not.
pub fn template_weight(source: &str) -> Result<usize, String> {
    // What does not parse is for the compiler to explain.
    let tokens: Vec<_> =
        tokenize(source, false, Default::default()).map_while(Result::ok).map(|(token, _)| token).collect();
    let mut weight = 0;
    for (index, token) in tokens.iter().enumerate() {
        let back = |steps: usize| index.checked_sub(steps).and_then(|index| tokens.get(index));
        let refused = match (back(1), token) {
            (Some(Token::BlockStart), Token::Ident(tag)) if !TAGS.contains(tag) => format!("the tag `{tag}`"),
            (Some(Token::Pipe), Token::Ident(name)) if !FILTERS.split_whitespace().any(|known| known == *name) => {
                format!("the filter `{name}`")
            }
            (Some(Token::Ident(name)), Token::ParenOpen)
                if !KEYWORDS.contains(name) && !matches!(back(2), Some(Token::Pipe)) =>
            {
                format!("a call of `{name}`")
            }
            // The compiler works this out at once, with no limit of ours.
            (_, Token::Mul) if has_literal(tokens[..index].iter().rev()) || has_literal(tokens[index + 1..].iter()) => {
                "`*` on a text or a list".into()
            }
            (Some(Token::ParenClose | Token::BracketClose), Token::ParenOpen) => "a call".into(),
            _ => {
                let adds =
                    matches!(token, Token::VariableStart | Token::Pipe | Token::Tilde | Token::Plus | Token::Comma);
                weight += usize::from(adds);
                continue;
            }
        };
        return Err(format!("uses {refused}, which is not allowed in a tenant's templates"));
    }
    Ok(weight)
}

/// Whether the operand that these tokens start with, in either direction, spells out a text or a list.
fn has_literal<'a>(tokens: impl Iterator<Item = &'a Token<'a>>) -> bool {
    let mut depth = 0;
    for token in tokens {
        match token {
            Token::Str(_) | Token::String(_) | Token::BracketOpen | Token::BracketClose | Token::Comma => return true,
            Token::ParenOpen => depth += 1,
            Token::ParenClose => depth -= 1,
            _ => {}
        }
        if depth == 0 {
            break;
        }
    }
    false
}
