"""Where the secrets in a text are.

Every pattern runs in linear time: a stretch that is scanned is either bounded, or consumed, or entered only at its
start. Each form has a pattern of its own, so that a match which is turned down cannot hide another form's.

A form is tried only at its triggers (see `Form`), so a new way for a pattern to begin needs a new trigger.
"""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate

from .scanning import BASE64_LINE, Form, Matches, Scanner

MASK = "[redacted]"
_SHORTEST = 8
_SHORTEST_MATCH = len("://:x@")

_Span = tuple[int, int]

_PLAIN_NAME = r"(?:(?:api|access|private|secret)[_-]?key|secret|(?<!page)(?<!page_)token|passw(?:or)?d)(?:_key)?"
_PLAIN_NAME_STARTS = "api|access|private|secret|token|passw"
_KEY_OWNERS = "encryption|signing|master|licence|license|app|auth|account|client|consumer|subscription|hmac|jwt"
# Longer names come first, since a search takes the first that fits.
_NAME = rf"""(?: {_PLAIN_NAME} | passphrase | credentials? | 密码 | 密钥 | パスワード
    | (?:{_KEY_OWNERS})[_.-]?key
    | (?-i:_KEY(?<!PUBLIC_KEY)(?<!CACHE_KEY)(?<!PRIMARY_KEY)(?<!PARTITION_KEY)(?<!SORT_KEY)(?<!OBJECT_KEY))
    | (?<![a-z])(?!(?<!_)(?-i:PASS:[ ]))(?:pass|pwd?|auth) | (?-i:(?<=[a-z])(?:Pass|Pwd))
) (?:[_-]?(?:\d\d?|base|data|value|prod(?:uction)?|staging|dev|test|old|new))?"""
_NAME_STARTS = "secret|token|pass|pw|auth|credential|密码|密钥|パスワード|_key|" + "|".join(
    # Whole names, since words such as "app" are too common to be triggers.
    f"{owner}{joint}key"
    for owner in f"api|access|private|{_KEY_OWNERS}".split("|")
    for joint in ("", "_", ".", "-")
)
_CASED = re.VERBOSE | re.MULTILINE
_FLAGS = _CASED | re.IGNORECASE
_QUOTE = r"""(?:\\?["'])"""
_EQUALS = r"[ \t]*+ (?::=|=>|[:\uff1a]|=(?!=)) [ \t]*+"
# The number that a file viewer or grep puts before a line.
_GUTTER = r"(?:[ ]{0,8}\d{1,8}(?:[ ]\||[\t→:-]))?+"
_GAP = rf"(?:[ \t]*+\r?\n{_GUTTER})?+[ \t]*+"

# The look-behinds let a match start only where a word does. Words are ASCII, since CJK text has no spaces.
_KEYS = Form(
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
    starts="-----BEGIN|sk-|rk_|sk_live_|sk_test_|ghp_|gho_|ghu_|ghs_|ghr_|github_pat_|glpat-|xox|AIza|pypi-"
    "|npm_|hf_|gsk_|whsec_|shpat_|dop_v1_|hvs.|SG.|AKIA|ASIA|eyJ",
    near=BASE64_LINE,
    lead=71 - 64,
)

# Places that hold nothing but a secret, whatever it looks like.
_WORD = r"""(?![$<{]|%[s(]) ( (?<=")[^"\n]{1,200}+(?=") | [^\s"'`]++ )"""
_CERTAIN = [
    Form(r"://[^\s/:@]{0,100}+: (?![${<]|%[s(]) ([^\s/@]{1,200}+) (?=@)", _CASED, starts="://"),
    Form(r"""(?i:authorization["']?:[ ]?["']?basic[ ]) ([\w+/=]{8,}+)""", _CASED, starts="authorization"),
    Form(
        rf"""curl[ ] (?:[^\n]|(?<=\\)\n){{0,300}}? (?<!\S)(?:-[a-zA-Z]{{0,4}}[uU][ ]?|--(?:proxy-)?user[ =])
            [^\s:]{{1,100}}+: {_WORD}""",
        _CASED,
        starts="curl ",
    ),
    # .netrc
    Form(
        rf"""(?:machine[ \t]++\S{{1,255}}+|default) {_GAP} login[ \t]++\S{{1,100}}+ {_GAP} password[ \t]++"? {_WORD}""",
        _CASED,
        starts="machine|default",
    ),
    # .pgpass, whose look-ahead leaves IPv6 addresses out. No word marks it, but `re` is quick to find a leading colon.
    Form(
        r""": (?<=[\w*]:) (?:\d{4,5}|\*) : (?![0-9a-f]{1,4}:[0-9a-f]{1,4}:) (?:[A-Za-z_*][\w.@-]{0,63}+:){2}
            (?![$<{]) ((?:\\.|[^\s:"'\\]){1,200}+) (?=["']|\r?$)""",
        _CASED,
    ),
]

# Places where code is as common as a secret, so that the value decides.
_VALUE = r"""( (?<=["']) [^\s"'\\]{8,}+ | [^\s"'\\,;()\[{]{8,}+ [(\[{]? )"""
_NAMES = Form(_NAME, _FLAGS, starts=_NAME_STARTS)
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
    Form(
        rf"""(?: {_PLAIN_NAME} \\?["']? {_EQUALS} \\?["']? | \bBearer[ ] ) {_VALUE}""",
        _FLAGS,
        starts=f"{_PLAIN_NAME_STARTS}|Bearer ",
    ),
    Form(
        rf"""(?: (?<![\w-])--?[\w-]{{0,40}}?{_NAME} | \b(?:ENV|setx?|setenv)[ ][\w.-]{{0,40}}?{_NAME}
            | (?: ^{_GUTTER}[ \t]*+ | \b(?:machine|login)[ ]\S{{1,100}}+[ ] ) (?:password|requirepass)
            | \b(?:identified[ ]by|password)(?=[ ]') | \bauthorization:[ ]token
            ) [ \t]++ (?:\\\n[ \t]*+)? {_QUOTE}? (?!-) {_VALUE}""",
        _FLAGS,
        starts="machine |login |identified by",
        near=_NAME_STARTS,
        lead=len("setenv ") + 40,
    ),
    Form(
        rf"\b(?:mysql\w{{0,5}}|sshpass|docker[ ]login) (?=[ ]) [^\n]{{0,200}}? [ ](?-i:-p)[ ]?{_QUOTE}? {_VALUE}",
        _FLAGS,
        starts="mysql|sshpass|docker login",
    ),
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
_SECRET_KIND = Form(r"""\bkind"?: ?["']?Secret\b""", starts='kind:|kind":')
_YAML_LINE = re.compile(rf"""^{_GUTTER}([ ]*+(?:- )?)(?:([\w."'-]++):(?!\S)[ ]*+)?([^\r\n]*+)""", re.MULTILINE)
_JSON_DATA = re.compile(r'"(?:data|stringData)": ?\{[^{}]*+')
_JSON_VALUE = re.compile(r'": ?"((?:\\.|[^"\\])++)')

# Also as JSON and source code spell them.
_COLOUR = Form(
    r"((?:\x1b|\\(?:u001[bB]|x1[bB]|033|e))(?:\[[0-9;:?]{0,40}+[A-Za-z]|\(B))",
    starts="\x1b|" + r"\u001b|\x1b|\033|\e",
)

_SCANNER = Scanner(_KEYS, *_CERTAIN, _NAMES, *_LIKELY, _SECRET_KIND, _COLOUR)


def is_secret_variable(name: str, value: str) -> bool:
    """Whether this environment variable's value is to be masked wherever it shows."""
    return len(value) >= _SHORTEST and bool(_SECRET_VARIABLE.search(name))


def is_secret_field(name: str, value: str) -> bool:
    """Whether this field of a structured value is a secret as a whole."""
    return bool(_SECRET_FIELD.search(name[-40:])) and _looks_secret(value, is_quoted=True)


def redact(text: str, more: Sequence[re.Pattern[str]] = ()) -> str:
    """`text` with a mask in place of each secret, and of each match of `more`."""
    if len(text) < _SHORTEST_MATCH and not more:  # Structured output is full of short keys and values.
        return text
    pieces, at = [], 0
    for start, end in sorted(_find_past_colours(text, more)):
        if end > max(start, at):  # Neither empty, nor within the last one.
            pieces += [text[at:start], MASK] if start >= at else []
            at = end
    return "".join(pieces) + text[at:]


def _find_past_colours(text: str, more: Sequence[re.Pattern[str]]) -> Iterator[_Span]:
    """A colour code may cut a secret in two, as grep's do, or be all that parts a key from the word before it."""
    matches = _SCANNER.scan(text)
    yield from _find(text, matches, more)  # What looks like a code may be a part of the secret.
    if not any(matches.get(_COLOUR, ())):
        return
    pieces = _COLOUR.pattern.split(text)
    words, codes = pieces[::2], pieces[1::2]
    places = list(accumulate(map(len, words[:-1])))
    shifts = list(accumulate(map(len, codes), initial=0))
    plain = "".join(words)
    for start, end in _find(plain, _SCANNER.scan(plain), more):
        yield start + shifts[bisect_right(places, start)], end + shifts[bisect_left(places, end)]
    pieces[1::2] = [" " * len(code) for code in codes]
    yield from (match.span() for match in _SCANNER.scan("".join(pieces)).get(_KEYS, ()))


def _find(text: str, matches: Matches, more: Sequence[re.Pattern[str]]) -> Iterator[_Span]:
    for pattern in more:
        yield from map(re.Match.span, pattern.finditer(text))
    for form, found in matches.items():
        if form is _KEYS:
            yield from map(re.Match.span, found)
        elif form in _CERTAIN:
            yield from (match.span(1) for match in found)
        elif form in _LIKELY or form is _NAMES:
            for match in _after_names(text, found) if form is _NAMES else found:
                if _looks_secret(match[1], is_quoted=text[match.start(1) - 1] in "\"'"):
                    yield match.span(1)
        elif form is _SECRET_KIND and any(found):
            for document in _DOCUMENT.finditer(text):
                if _SECRET_KIND.pattern.search(document[0]):
                    yield from _find_in_manifest(text, *document.span())


def _after_names(text: str, names: Iterable[re.Match[str]]) -> Iterator[re.Match[str]]:
    ends = [name.end() for name in names]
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
