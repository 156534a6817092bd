//! Reads a resource's URI, which may be a template.

#[derive(Debug, PartialEq)]
pub(crate) enum Piece<'a> {
    Literal(&'a str),
    /// `{name}`
    Segment(&'a str),
    /// `{+name}`
    Path(&'a str),
}

impl Piece<'_> {
    pub fn variable(&self) -> Option<&str> {
        match self {
            Self::Literal(_) => None,
            Self::Segment(name) | Self::Path(name) => Some(name),
        }
    }
}

pub(crate) fn parse(uri: &str) -> Result<Vec<Piece<'_>>, &'static str> {
    const FORMS: &str = "a URI's variables are written `{name}`, or `{+name}` for one that may hold `/`";
    let mut sections = uri.split('{');
    let start = sections.next().filter(|start| start.contains(':'));
    let mut pieces = vec![Piece::Literal(start.ok_or("a URI starts with a scheme, as in `notes://today`")?)];
    for section in sections {
        let (variable, literal) = section.split_once('}').ok_or(FORMS)?;
        pieces.push(variable.strip_prefix('+').map_or(Piece::Segment(variable), Piece::Path));
        pieces.push(Piece::Literal(literal));
    }
    let is_sound = |piece: &Piece| match piece {
        Piece::Literal(text) => !text.contains('}'),
        Piece::Segment(name) | Piece::Path(name) => {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        }
    };
    if pieces.iter().all(is_sound) { Ok(pieces) } else { Err(FORMS) }
}
