"""Where the secrets in a text are.

Every pattern runs in linear time: a stretch that is scanned is either bounded, or consumed, or entered only at its
start. Each form has a pattern of its own, so that a match which is turned down cannot hide another form's.
"""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate

MASK = "[redacted]"
_SHORTEST = 8

_Span = tuple[int, int]

_PLAIN_NAME = r"(?:(?:api|access|private|secret)[_-]?key|secret|(?<!page)(?<!page_)token|passw(?:or)?d)(?:_key)?"
# Longer names come first, since a search takes the first that fits.
_NAME = rf"""(?: {_PLAIN_NAME} | passphrase | credentials? | 密码 | 密钥 | パスワード
    | (?:encryption|signing|master|licen[cs]e|app|auth|account|client|consumer|subscription|hmac|jwt)[_.-]?key
    | (?-i:_KEY(?<!PUBLIC_KEY)(?<!CACHE_KEY)(?<!PRIMARY_KEY)(?<!PARTITION_KEY)(?<!SORT_KEY)(?<!OBJECT_KEY))
    | (?<![a-z])(?!(?<!_)(?-i:PASS:[ ]))(?:pass|pwd?|auth) | (?-i:(?<=[a-z])(?:Pass|Pwd))
) (?:[_-]?(?:\d\d?|base|data|value|prod(?:uction)?|staging|dev|test|old|new))?"""
_FLAGS = re.VERBOSE | re.MULTILINE | re.IGNORECASE
_QUOTE = r"""(?:\\?["'])"""
_EQUALS = r"[ \t]*+ (?::=|=>|[:\uff1a]|=(?!=)) [ \t]*+"
# The number that a file viewer or grep puts before a line.
_GUTTER = r"(?:[ ]{0,8}\d{1,8}(?:[ ]\||[\t→:-]))?+"
_GAP = rf"(?:[ \t]*+\r?\n{_GUTTER})?+[ \t]*+"

# The look-behinds let a match start only where a word does. Words are ASCII, since CJK text has no spaces.
_KEYS = re.compile(
    r"""
    -----BEGIN\ [A-Z ]{0,30}PRIVATE\ KEY (?=.{0,200}?[A-Za-z0-9+/]{40})  # Not code that only names the header.
      (?:(?!-----END).)*+ (?:-----END[A-Z ]{0,50}-{0,5})?
    | (?: (?<![\w-]) | (?<=\\[nt]) | (?<=%[23][0-9A-F]) | (?<=-)(?<![\w-]-) ) (?:  # Also after an escape or a minus.
        (?:sk-|[rs]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|AIza|pypi-(?=Ag))
          (?=[a-z_-]*+[A-Z0-9]) [\w-]{16,}+
        | (?:npm|hf|gsk|whsec|shpat|dop_v1)_[A-Za-z0-9]{30,}+
        | hvs\.[\w-]{24,}+ | SG\.[\w-]{22}\.[\w-]{43}
        | (?:AKIA|ASIA)[0-9A-Z]{16}
        | eyJ[\w-]{8,}+ \. [\w-]{8,}+ \. [\w-]*+
    )
    # A line from the middle of a key file. Hashes and paths do not mix cases so freely.
    | (?<![\w+/]) (?<!sha384-) (?=[A-Za-z0-9+/]{64,71}+\r?$) (?=(?:[a-z0-9+/]*+[A-Z]){12}) (?=[\w+/]*[g-z]) [\w+/]++
    """,
    re.VERBOSE | re.DOTALL | re.MULTILINE | re.ASCII,
)

# Places that hold nothing but a secret, whatever it looks like.
_WORD = r"""(?![$<{]|%[s(]) ( (?<=")[^"\n]{1,200}+(?=") | [^\s"'`]++ )"""
_CERTAIN = [
    re.compile(form, re.VERBOSE | re.MULTILINE)
    for form in (
        r"://[^\s/:@]{0,100}+: (?![${<]|%[s(]) ([^\s/@]{1,200}+) (?=@)",
        r"""(?i:authorization["']?:[ ]?["']?basic[ ]) ([\w+/=]{8,}+)""",
        rf"""curl[ ] (?:[^\n]|(?<=\\)\n){{0,300}}? (?<!\S)(?:-[a-zA-Z]{{0,4}}[uU][ ]?|--(?:proxy-)?user[ =])
            [^\s:]{{1,100}}+: {_WORD}""",
        # .netrc, then .pgpass, whose look-ahead leaves IPv6 addresses out.
        rf"""(?:machine[ \t]++\S{{1,255}}+|default) {_GAP} login[ \t]++\S{{1,100}}+ {_GAP} password[ \t]++"? {_WORD}""",
        r"""(?<=[\w*]): (?:\d{4,5}|\*) : (?![0-9a-f]{1,4}:[0-9a-f]{1,4}:) (?:[A-Za-z_*][\w.@-]{0,63}+:){2}
            (?![$<{]) ((?:\\.|[^\s:"'\\]){1,200}+) (?=["']|\r?$)""",
    )
]

# Places where code is as common as a secret, so that the value decides.
_VALUE = r"""( (?<=["']) [^\s"'\\]{8,}+ | [^\s"'\\,;()\[{]{8,}+ [(\[{]? )"""
_NAMES = re.compile(_NAME, _FLAGS)
_AFTER_NAME = [
    re.compile(form, _FLAGS)
    for form in (
        rf"{_QUOTE}?\]? {_EQUALS} (?:[bru]?{_QUOTE})? {_VALUE}",  # env["TOKEN"] = ...
        r"""(?-i:(?<=[A-Z]))= (?![$"']) ([^\s(]{8,200}+) (?<![,;"']) \r?$""",  # An env file needs no quotes.
        rf"(?: \??:[ ]?[\w\[\]|&'.?<> ]{{1,40}}+ | [ ]string[ ] | \[\d*+\][ ]? ) =[ ]?[bru]?{_QUOTE} {_VALUE}",  # Typed
        rf"""["'],[ ]?["'] (?!-|\w{{0,40}}{_NAME}["']) ([^\s"']{{8,200}}+) (?=["']\))""",  # define("TOKEN", ...)
        rf"{_QUOTE}?,? {_GAP} {_QUOTE}?value{_QUOTE}? {_EQUALS} {_QUOTE}? {_VALUE}",  # A name, then its value
        rf"""(?: :[ ][|>][+-]? {_GAP} | \]?[ ](?:\|\||\?\?|or)[ ]["'] ) {_VALUE}""",  # A YAML block, or a default
        rf"""["']? (?:[ ][^<>\n]{{0,80}}+)? > {_GAP} (?:<!\[CDATA\[)? ([^\s<>\]]{{8,200}}+) (?=\]\]>|{_GAP}</)""",
    )
]
_LIKELY = [
    re.compile(form, _FLAGS)
    for form in (
        rf"""(?: {_PLAIN_NAME} \\?["']? {_EQUALS} \\?["']? | \bBearer[ ] ) {_VALUE}""",
        rf"""(?: (?<![\w-])--?[\w-]{{0,40}}?{_NAME} | \b(?:ENV|setx?|setenv)[ ][\w.-]{{0,40}}?{_NAME}
            | (?: ^{_GUTTER}[ \t]*+ | \b(?:machine|login)[ ]\S{{1,100}}+[ ] ) (?:password|requirepass)
            | \b(?:identified[ ]by|password)(?=[ ]') | \bauthorization:[ ]token
            ) [ \t]++ (?:\\\n[ \t]*+)? {_QUOTE}? (?!-) {_VALUE}""",
        rf"\b(?:mysql\w{{0,5}}|sshpass|docker[ ]login) (?=[ ]) [^\n]{{0,200}}? [ ](?-i:-p)[ ]?{_QUOTE}? {_VALUE}",
    )
]

# Calls, placeholders, versions, paths and names such as `oauth2_token`, which the model needs to see.
_NOT_SECRET = re.compile(
    r"""
    .*[(\[{] | \$[A-Z_\d]+ | \$?\{.*\} | <[|/]?(?:[a-z_-]++|[A-Z_-]++)\d{0,3}[a-z_-]*+\|?>
    | (?:npm:)?[~^<>=v]*\d+\.\d+\.[\w.-]+
    | (?:self|this|args|config|settings|process)\.[\w.]+ | \w+(?:_token|_key|Token|Key)
    | (?:~|\.\.?|/(?:etc|home|Users|var|run|tmp|usr|opt|srv|mnt|root))/[\w./-]+ | (?:/[a-z][a-z_.-]*+\d{0,4}){2,}
    | [\w./-]+\.(?:pem|crt|p12|pfx|jks|json|txt) | [\w.-]*+/[\w./-]+\.key
    """,
    re.VERBOSE,
)
# Types and attributes, which are code only outside quotes. A word with a year in it is neither.
_EXPRESSION = re.compile(
    r"""
    (?:[A-Za-z_]{1,40}[.<])? (?:[A-Z][a-z]++){0,3} (?:(?:[Uu]?[Ii]nt|[Ff]loat|Base|Bytes|Utf|Sha)(?:8|16|32|64|128|256)
      |Ed25519|X25519|X509|OAuth2) (?:[A-Z][a-z]++){0,4} (?:_t)? [>?!]?
    | (?:cls|form|req|request|props|params|opts|options|ctx|cfg|os|env) (?:\??\.[A-Za-z_]++\d?[A-Za-z_]*+)++
    | (?:[A-Za-z_]++\d?\??\.)++ [A-Za-z_]{0,40}? (?i:password|secret|token|key) \d?
    """,
    re.VERBOSE,
)
_SECRET_FIELD = re.compile(rf"{_NAME}$", _FLAGS)
_SECRET_VARIABLE = re.compile(rf"(?:{_PLAIN_NAME}(?:_base)?|_key|_pass|passphrase|mysql_pwd)$", re.IGNORECASE)

_DOCUMENT = re.compile(rf"(?:(?!^{_GUTTER}[ ]?---).)++", re.DOTALL | re.MULTILINE)
_SECRET_KIND = re.compile(r"""\bkind"?: ?["']?Secret\b""")
_YAML_LINE = re.compile(rf"""^{_GUTTER}([ ]*+(?:- )?)(?:([\w."'-]++):(?!\S)[ ]*+)?([^\r\n]*+)""", re.MULTILINE)
_JSON_DATA = re.compile(r'"(?:data|stringData)": ?\{[^{}]*+')
_JSON_VALUE = re.compile(r'": ?"((?:\\.|[^"\\])++)')

# Also as JSON and source code spell them.
_COLOUR = re.compile(r"((?:\x1b|\\(?:u001[bB]|x1[bB]|033|e))(?:\[[0-9;:?]{0,40}+[A-Za-z]|\(B))")


def is_secret_variable(name: str, value: str) -> bool:
    """Whether this environment variable's value is to be masked wherever it shows."""
    return len(value) >= _SHORTEST and bool(_SECRET_VARIABLE.search(name))


def is_secret_field(name: str, value: str) -> bool:
    """Whether this field of a structured value is a secret as a whole."""
    return bool(_SECRET_FIELD.search(name[-40:])) and _looks_secret(value, is_quoted=True)


def redact(text: str, more: Sequence[re.Pattern[str]] = ()) -> str:
    """`text` with a mask in place of each secret, and of each match of `more`."""
    pieces, at = [], 0
    for start, end in sorted(_find_past_colours(text, more)):
        if end > max(start, at):  # Neither empty, nor within the last one.
            pieces += [text[at:start], MASK] if start >= at else []
            at = end
    return "".join(pieces) + text[at:]


def _find_past_colours(text: str, more: Sequence[re.Pattern[str]]) -> Iterator[_Span]:
    """A colour code may cut a secret in two, as grep's do, or be all that parts a key from the word before it."""
    pieces = _COLOUR.split(text)
    words, codes = pieces[::2], pieces[1::2]
    places = list(accumulate(map(len, words[:-1])))
    shifts = list(accumulate(map(len, codes), initial=0))
    for start, end in _find("".join(words), more):
        yield start + shifts[bisect_right(places, start)], end + shifts[bisect_left(places, end)]
    if codes:
        blanked = _COLOUR.sub(lambda code: " " * len(code[0]), text)
        yield from (match.span() for match in _KEYS.finditer(blanked))
        yield from _find(text, more)  # What looks like a code may be a part of the secret.


def _find(text: str, more: Sequence[re.Pattern[str]]) -> Iterator[_Span]:
    for pattern in _KEYS, *more:
        yield from (match.span() for match in pattern.finditer(text))
    for pattern in _CERTAIN:
        yield from (match.span(1) for match in pattern.finditer(text))
    for match in _candidates(text):
        if _looks_secret(match[1], is_quoted=text[match.start(1) - 1] in "\"'"):
            yield match.span(1)
    if _SECRET_KIND.search(text):
        for document in _DOCUMENT.finditer(text):
            if _SECRET_KIND.search(document[0]):
                yield from _find_in_manifest(text, *document.span())


def _candidates(text: str) -> Iterator[re.Match[str]]:
    for pattern in _LIKELY:
        yield from pattern.finditer(text)
    # The search for names is the slow part, so it is made once for all the forms.
    ends = [name.end() for name in _NAMES.finditer(text)]
    for pattern in _AFTER_NAME:
        scanned = 0
        for end in ends:
            if end >= scanned and (match := pattern.match(text, end)):
                scanned = match.end()
                yield match


def _find_in_manifest(text: str, start: int, end: int) -> Iterator[_Span]:
    """Every value in the data of a Kubernetes Secret, whatever its name."""
    for data in _JSON_DATA.finditer(text, start, end):
        yield from (value.span(1) for value in _JSON_VALUE.finditer(text, *data.span()))
    data_indent = None
    for line in _YAML_LINE.finditer(text, start, end):
        indent, key, value = len(line[1]), line[2], line[3]
        if not key and value[:1] in ("", "#"):
            continue
        if data_indent is None or indent <= data_indent:
            data_indent = indent if key in ("data", "stringData") else None
        elif not re.match(r"""[|>][+-]?$|["']?(?:\{\{|\$[{(])""", value):  # Neither a block's start nor a template.
            yield line.span(3)


def _looks_secret(value: str, *, is_quoted: bool) -> bool:
    """One word with a digit, and not code such as `token = read_token(path)`."""
    if len(value) < _SHORTEST or re.search(r"\s", value) or not re.search(r"\d", value):
        return False
    return not _NOT_SECRET.fullmatch(value) and (is_quoted or not _EXPRESSION.fullmatch(value))
